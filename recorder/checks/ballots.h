/* Before each collective its ranks vote on what it is. A rank that differs from the winner has a finding. */

static const char *const OPERATIONS[] = {"max", "min", "sum", "prod", "land", "band", "lor", "bor", "lxor", "bxor", "minloc", "maxloc"};
enum { OPERATION_COUNT = sizeof OPERATIONS / sizeof *OPERATIONS, MPICH_FIRST_OPERATION = 0x58000001 };
/* Some ranks may then be inside a collective that the others call later, or never. */
static int was_last_vote_split;
static word operation_handles[OPERATION_COUNT], ballot_type, ballot_operation;

static void name_operation(char name[16], word handle) {
  strcpy(name, "one of its own");
  for (int i = 0; i < OPERATION_COUNT; i++) {
    if (operation_handles[i] != handle) continue;
    snprintf(name, 16, "MPI_%s", OPERATIONS[i]);
    for (char *letter = name + 4; *letter; letter++) *letter -= 'a' - 'A';
  }
}

/* The kind of finding, or null. */
static const char *difference(const struct ballot *one, const struct ballot *other) {
  if (strcmp(one->note.call, other->note.call)) return "collective-order";
  if (one->root != other->root) return "root-mismatch";
  return strcmp(one->op, other->op) ? "op-mismatch" : disagreement(&one->note, &other->note, 0);
}

/* Different votes cancel out, so a majority, if there is one, is what remains. A tie goes to the lower ranks. */
static void count_votes(const struct ballot *lower, struct ballot *higher, const int *count) {
  for (int i = 0; i < *count; i++) {
    int are_equal = !difference(&lower[i], &higher[i]), votes = lower[i].votes + (are_equal ? 1 : -1) * higher[i].votes;
    if (votes >= 0) higher[i] = lower[i];
    higher[i].votes = abs(votes);
  }
}

static void open_ballots(void) {
  for (int i = 0; i < OPERATION_COUNT; i++) {
    char symbol[32];
    snprintf(symbol, sizeof symbol, "ompi_mpi_op_%s", OPERATIONS[i]);
    operation_handles[i] = mpi.has_pointers ? find_object(symbol) : MPICH_FIRST_OPERATION + i;
  }
  MPI(Type_contiguous, (int)sizeof(struct ballot), abi.byte, &ballot_type);
  MPI(Type_commit, &ballot_type);
  MPI(Op_create, count_votes, 0, &ballot_operation);
}

static void compare_ballot(struct pending *pending) {
  const struct ballot *own = &pending->own, *winner = &pending->other;
  if (pending->role != VOTER || pending->is_reported) return;
  const char *kind = difference(own, winner), *call = own->note.call, *label = winner->note.label;
  int rank = winner->note.rank;
  pending->is_reported = 1;
  was_last_vote_split = winner->votes != pending->comm->size;
  if (!kind) return;
  if (strcmp(call, winner->note.call))
    report(AT(pending->site), kind, "calls %s where rank %d calls %s (%s), as the same communicator's next collective.", call, rank, winner->note.call, label);
  else if (own->root != winner->root)
    report(AT(pending->site), kind, "gives %s the root %d, but rank %d gives it the root %d (%s).", call, own->root, rank, winner->root, label);
  else if (strcmp(own->op, winner->op))
    report(AT(pending->site), kind, "gives %s the operation %s, but rank %d gives it %s (%s).", call, own->op, rank, winner->op, label);
  else
    report(AT(pending->site), kind, "gives %s %ld of %s, but rank %d gives it %ld of %s (%s).", call, (long)own->note.count, own->note.type, rank,
           (long)winner->note.count, winner->note.type, label);
}

/* With `may_leave`, MPI need not have this rank wait for the others. */
static void await_ballot(struct pending *pending, const struct invocation *call, int may_leave) {
  struct wait wait = begin_wait(call, pending->own.note.comm, EVERYONE, pending->own.note.tag);
  word patience = was_last_vote_split ? LONGEST_OWN_WAIT / 10 : LONGEST_OWN_WAIT;
  while (!settle(pending) && !(may_leave && (wait.waited > patience || site_at(pending->site)->is_unsynchronised))) {
    if (!pause_in(&wait) || !may_leave || settle(pending)) continue;
    for (int member = 0; member < pending->comm->size; member++) {
      word rank = world_rank(pending->comm, member);
      if (rank < 0 || is_same_collective(&stalls[rank], &own_stall) || !leads_back(rank)) continue;
      /* A send that waits here has a finding of its own. */
      if (stalls[rank].peer < 0 || stalls[rank].receives)
        report(AT(pending->site), "collective-order", "depends on %s returning before all ranks have called it: rank %ld calls it only after its %s (%s), "
               "which waits for this rank. Another MPI, or more data, would hang.", pending->own.note.call, (long)rank, stalls[rank].call, stalls[rank].label);
      return;
    }
  }
  if (pending->note_request) site_at(pending->site)->is_unsynchronised = 1;
}
