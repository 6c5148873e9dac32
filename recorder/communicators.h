/* The communicators, with ids on which their members agree. */

enum { RECENT_COMMS = 64 };

static struct comm *recent_comms[RECENT_COMMS];

static NOT_INLINED struct comm *search_comms(word handle) {
  FOR_EACH_ROW(comm, comm, ledger.comms) {
    if (comm->handle == handle) return comm;
  }
  return 0;
}

/* The caller holds the lock. */
static struct comm *find_comm(word handle) {
  struct comm **recent = &recent_comms[hash(0, handle) % RECENT_COMMS];
  if (!handle) return 0;
  if (!*recent || (*recent)->handle != handle) *recent = search_comms(handle);
  return *recent;
}

static size_t comm_bytes(word size) { return sizeof(struct collective[HISTORY]) + size * sizeof(int); }

/* Its history and its members are null if there is no memory for them. */
static struct comm new_comm(word size, word peers) {
  struct collective *history = allocate(comm_bytes(size));
  int *members = history ? (int *)(history + HISTORY) : 0;
  return (struct comm){.size = size, .peers = peers, .history = history, .members = members};
}

static void list_group(word group, int size, int *members) {
  word world = 0;
  int *ranks = allocate(size * sizeof(int));
  for (int i = 0; i < size; i++) members[i] = -1;
  if (!ranks) return;
  for (int i = 0; i < size; i++) ranks[i] = i;
  ASK(Comm_group, mpi.world, (word)&world);
  ASK(Group_translate_ranks, group, size, (word)ranks, handle_at((word)&world, 0), (word)members);
  ASK(Group_free, (word)&world);
  munmap(ranks, size * sizeof(int));
}

/* Writes the world ranks of the group that the MPI function `get_group` gives. */
static void list_members(const char *get_group, word handle, int size, int *members) {
  word group = 0;
  ask_mpi(get_group, (word[MOST_ARGUMENTS]){handle, (word)&group});
  list_group(handle_at((word)&group, 0), size, members);
  ASK(Group_free, (word)&group);
}

/* -1 for no member. */
static word world_rank(const struct comm *comm, int rank) {
  if (!comm || rank < 0 || rank >= comm->peers) return -1;
  return comm->members ? comm->members[rank] : rank;
}

/* Asks MPI, so it runs without the lock. */
static struct comm describe_comm(word handle) {
  int is_inter = 0, local = 0, remote = 0;
  ASK(Comm_test_inter, handle, (word)&is_inter);
  ASK(Comm_size, handle, (word)&local);
  if (is_inter) ASK(Comm_remote_size, handle, (word)&remote);
  struct comm comm = new_comm(local + remote, is_inter ? remote : local);
  if (comm.members && is_inter) list_members("PMPI_Comm_remote_group", handle, remote, comm.members);
  if (comm.members) list_members("PMPI_Comm_group", handle, local, comm.members + remote);
  return comm;
}

static struct comm copy_comm(const struct comm *parent) {
  struct comm comm = new_comm(parent->size, parent->peers);
  for (int i = 0; comm.members && i < comm.size; i++) comm.members[i] = parent->members ? parent->members[i] : i;
  return comm;
}

/* Members agree on an id without a message: it follows from the parent's, from who the members
   are, and from how many such communicators are alive. All make and free them in one order.
   The caller holds the lock. */
static void add_comm(struct comm comm, word parent_id) {
  if (!comm.members) return;
  uint64_t members_hash = 0;
  /* No member equals the seed: that one would count for nothing. */
  for (word i = 0; i < comm.size; i++) members_hash += hash(INT64_MAX, comm.members[i]);
  comm.family = hash(members_hash, parent_id);
  comm.id = comm.family / 2;
  struct comm *row = 0;
  FOR_EACH_ROW(comm, other, ledger.comms) {
    if (other->handle == comm.handle) other->handle = 0;
    if (!other->handle) row = other;
    else if (other->family == comm.family && other->id >= comm.id) comm.id = other->id + 1;
  }
  if (!row) row = add_row(&ledger.comms, sizeof *row);
  struct comm dropped = row ? *row : comm;
  if (row) *row = comm;
  if (dropped.history) munmap(dropped.history, comm_bytes(dropped.size));
}

static void add_predefined_comms(void) {
  struct comm *world = add_row(&ledger.comms, sizeof *world);
  struct collective *history = allocate(comm_bytes(0));
  if (!world || !history) return;
  *world = (struct comm){
      .size = ledger.size, .peers = ledger.size, .name = "MPI_COMM_WORLD", .history = history, .handle = mpi.world};
  struct comm self = describe_comm(mpi.self);
  self.name = "MPI_COMM_SELF";
  self.handle = mpi.self;
  add_comm(self, UNKNOWN_COMM);
}
