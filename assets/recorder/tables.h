/* The ledger's tables: communicators, channels and operations. The caller holds the lock. */

EXPORTED struct ledger pdbg_ledger;
#define L pdbg_ledger

enum { BUCKETS = 4096, PROBES = 16 };
static struct operation *buckets[BUCKETS], *spare;
static struct comm *recent_comms[64];

static uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15u;
  return hash ^ hash >> 32;
}

static struct comm *find_comm(word handle) {
  struct comm **recent = &recent_comms[mix(0, handle) % 64];
  if (*recent && (*recent)->handle == handle) return *recent;
  for (word i = 0; handle && i < L.comms_used; i++)
    if (L.comms[i].handle == handle) return *recent = &L.comms[i];
  return 0;
}

/* Not from malloc: the program's heap stays as it would be without the recorder. */
static int *new_ranks(word count) {
  void *ranks = mmap(0, count * sizeof(int), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return ranks == MAP_FAILED ? 0 : ranks;
}

static void translate(const char *get_group, word handle, int size, int *members) {
  word group = 0, world = 0;
  int *ranks = new_ranks(size);
  for (int i = 0; i < size; i++) members[i] = -1;
  if (!ranks) return;
  for (int i = 0; i < size; i++) ranks[i] = i;
  ask_mpi(get_group, (word[13]){handle, (word)&group});
  ASK(Comm_group, mpi.world, (word)&world);
  ASK(Group_translate_ranks, handle_at((word)&group, 0), size, (word)ranks, handle_at((word)&world, 0), (word)members);
  ASK(Group_free, (word)&group);
  ASK(Group_free, (word)&world);
  munmap(ranks, size * sizeof(int));
}

/* Asks MPI, so it runs without the lock. */
static struct comm survey(word handle) {
  int inter = 0, local = 0, remote = 0;
  ASK(Comm_test_inter, handle, (word)&inter);
  ASK(Comm_size, handle, (word)&local);
  if (inter) ASK(Comm_remote_size, handle, (word)&remote);
  struct comm comm = {.size = local + remote, .peers = inter ? remote : local, .members = new_ranks(local + remote)};
  if (comm.members && inter) translate("PMPI_Comm_remote_group", handle, remote, comm.members);
  if (comm.members) translate("PMPI_Comm_group", handle, local, comm.members + remote);
  return comm;
}

static struct comm copy_of(const struct comm *parent) {
  struct comm comm = {.size = parent->size, .peers = parent->peers, .members = new_ranks(parent->size)};
  for (int i = 0; comm.members && i < comm.size; i++) comm.members[i] = parent->members ? parent->members[i] : i;
  return comm;
}

/* Members agree on an id without a message: it follows from the parent's, from who the members
   are, and from how many such communicators are alive. All make and free them in one order. */
static void add_comm(struct comm comm, word parent_id) {
  if (!comm.members) return;
  for (word i = 0; i < comm.size; i++) comm.family += mix(1, comm.members[i]);
  comm.family = mix(comm.family, parent_id);
  word siblings = 0;
  struct comm *slot = 0;
  for (struct comm *other = L.comms; other < L.comms + L.comms_used; other++) {
    if (other->handle == comm.handle) other->handle = 0;
    if (!other->handle) slot = other;
    else if (other->family == comm.family && other->id - comm.family / 2 >= siblings) siblings = other->id - comm.family / 2 + 1;
  }
  comm.id = comm.family / 2 + siblings;
  if (!slot && L.comms_used < COMMS) slot = &L.comms[L.comms_used++];
  struct comm *dropped = slot ? slot : &comm;
  if (dropped->members) munmap(dropped->members, dropped->size * sizeof(int));
  if (slot) *slot = comm;
  else L.unsure = 1;
}

static struct channel *find_channel(word comm, word peer, word tag_class) {
  uint64_t start = mix(comm, peer * 64 + tag_class);
  for (int i = 0; i < PROBES; i++) {
    struct channel *channel = &L.channels[(start + i) % CHANNELS];
    if (!(channel->sent | channel->posted)) channel->comm = comm, channel->peer = peer, channel->tag_class = tag_class;
    if (channel->comm == comm && channel->peer == peer && channel->tag_class == tag_class) return channel;
  }
  L.unsure = 1;
  return 0;
}

/* Counts a message in its channel, and gives it its number there. */
static void activate(struct operation *op) {
  op->active = 1;
  if (op->kind == NOTHING || op->kind == COLLECTIVE || op->comm == -1) return;
  int is_wild = op->peer == ANY || op->tag == ANY;
  struct channel *channel = find_channel(op->comm, is_wild ? ANY : op->peer, is_wild ? 0 : op->tag % TAG_CLASSES);
  if (!channel) op->number = 0;
  else if (op->kind == PROBE) op->number = channel->posted + 1;
  else if (op->kind == RECEIVE) op->number = ++channel->posted;
  else op->number = ++channel->sent, channel->last_tag = op->tag, channel->last_site = op->site;
}

static struct operation *new_operation(void) {
  struct operation *op = spare;
  if (op) spare = op->next;
  else if (L.operations_used < OPERATIONS) op = &L.operations[L.operations_used++];
  else L.unsure = 1;
  return op;
}

static struct operation **bucket(word request) { return &buckets[mix(0, request) % BUCKETS]; }

static struct operation *find_request(word request) {
  struct operation *op = *bucket(request);
  while (op && op->handle != request) op = op->next;
  return op;
}

static void drop_operation(struct operation *op) {
  if (!op) return;
  if (op->handle) {
    struct operation **link = bucket(op->handle);
    while (*link != op) link = &(*link)->next;
    *link = op->next;
  }
  op->kind = FREE, op->handle = 0, op->next = spare;
  spare = op;
}

/* An older operation of this handle is complete: the thread that waited for it is about to drop it. */
static void add_request(struct operation *op, word request) {
  op->handle = request, op->next = *bucket(request);
  *bucket(request) = op;
}
