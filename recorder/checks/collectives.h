/* What each collective sends and receives. */

/* Whom a side of a call exchanges data with. */
enum reach { NOBODY, THE_ROOT, ALL_AT_ROOT, ALL, ALL_IN_ONE };

/* Positions of arguments. With `has_counts` the count is an array, and with `has_types` the type too. */
struct side {
  unsigned char reach, buffer, count, type, has_counts, has_types;
};

static const struct shape_of_data {
  const char *name;
  struct side send, receive;
} SHAPES[] = {
    {"bcast", {ALL_IN_ONE, 0, 1, 2}},
    {"reduce", {ALL_IN_ONE, 0, 2, 3}, {ALL_IN_ONE, 1, 2, 3}},
    {"allreduce", {ALL_IN_ONE, 0, 2, 3}, {ALL_IN_ONE, 1, 2, 3}},
    {"scan", {ALL_IN_ONE, 0, 2, 3}, {ALL_IN_ONE, 1, 2, 3}},
    {"exscan", {ALL_IN_ONE, 0, 2, 3}},
    {"reduce_scatter_block", {ALL, 0, 2, 3}, {ALL_IN_ONE, 1, 2, 3}},
    {"gather", {THE_ROOT, 0, 1, 2}, {ALL_AT_ROOT, 3, 4, 5}},
    {"scatter", {ALL_AT_ROOT, 0, 1, 2}, {THE_ROOT, 3, 4, 5}},
    {"allgather", {ALL_IN_ONE, 0, 1, 2}, {ALL, 3, 4, 5}},
    {"alltoall", {ALL, 0, 1, 2}, {ALL, 3, 4, 5}},
    {"gatherv", {THE_ROOT, 0, 1, 2}, {ALL_AT_ROOT, 3, 4, 6, 1}},
    {"scatterv", {ALL_AT_ROOT, 0, 1, 3, 1}, {THE_ROOT, 4, 5, 6}},
    {"allgatherv", {ALL_IN_ONE, 0, 1, 2}, {ALL, 3, 4, 6, 1}},
    {"alltoallv", {ALL, 0, 1, 3, 1}, {ALL, 4, 5, 7, 1}},
    {"alltoallw", {ALL, 0, 1, 3, 1, 1}, {ALL, 4, 5, 7, 1, 1}},
    {0},
};

struct collective_call {
  const struct invocation *call;
  struct comm *comm;
  int own_rank, root;
  struct pending *pending;
};

static int is_in_place(const struct collective_call *collective, struct side side) { return collective->call->arguments[side.buffer] == abi.in_place; }

/* Whether the side's count and type mean something in this rank. */
static int is_given(const struct collective_call *collective, struct side side) {
  return side.reach && (side.reach != ALL_AT_ROOT || collective->own_rank == collective->root) && !is_in_place(collective, side);
}

static word entry_of(const struct invocation *call, int position, int member) {
  return call->spec->has_large_counts ? ((word *)call->arguments[position])[member] : ((int *)call->arguments[position])[member];
}

/* Of what the side exchanges with one member. */
static void describe_side(struct note *note, const struct collective_call *collective, struct side side, int member) {
  const struct invocation *call = collective->call;
  word count = side.has_counts ? entry_of(call, side.count, member) : count_at(call, side.count);
  word type = side.has_types ? handle_at(call->arguments[side.type], member) : call->arguments[side.type];
  write_note(note, call, collective->comm, count, count > 0 ? datatype_of(type) : 0);
  if (count <= 0) strcpy(note->type, "any type");
}

static void check_side(const struct collective_call *collective, struct side side, int writes) {
  const struct invocation *call = collective->call;
  word count = side.has_counts ? 0 : count_at(call, side.count), buffer = call->arguments[side.buffer];
  if (!is_given(collective, side) || side.has_types) return;
  if (side.reach == ALL || side.reach == ALL_AT_ROOT) count *= collective->comm->size;
  for (int member = 0; side.has_counts && member < collective->comm->size; member++) {
    word own = entry_of(call, side.count, member), end = own + entry_of(call, side.count + 1, member);
    if (own > 0 && end > count) count = end;
  }
  const struct datatype *type = count > 0 ? datatype_of(call->arguments[side.type]) : 0;
  if (!type || !check_buffer(call, writes, buffer, count, type) || side.has_counts || !is_contiguous(type)) return;
  struct pending *pending = collective->pending;
  word start = buffer + type->true_start, end = start + count * type->size;
  check_overlap(call, start, end, writes, 0);
  if (!writes) {
    pending->buffer = start, pending->count = end - start, pending->type = abi.byte;
    return;
  }
  if (pending->type && start < pending->buffer + pending->count && pending->buffer < end)
    report(0, "buffer-overlap", "gives %s send and receive buffers that overlap. MPI_IN_PLACE is for that.", call->spec->name), pending->type = 0;
  pending->start = start, pending->end = end;
}

/* Where counts differ from pair to pair, each pair exchanges a note, under a tag that no message has. */
static void exchange_notes(const struct collective_call *collective, const struct shape_of_data *shape) {
  struct side sides[2] = {shape->send, shape->receive};
  int is_replaced = is_in_place(collective, shape->send) && shape->receive.reach == ALL;
  for (enum role role = SENDER; role <= RECEIVER; role++) {
    struct side side = role == SENDER && is_replaced ? shape->receive : sides[role];
    for (int member = 0; member < collective->comm->size; member++) {
      int is_own = member == collective->own_rank, is_at_root = collective->own_rank == collective->root;
      if ((side.reach == THE_ROOT && member != collective->root) || (side.reach == ALL_AT_ROOT && !is_at_root)) continue;
      if (is_own && (is_in_place(collective, shape->send) || is_in_place(collective, shape->receive))) continue;
      struct pending *pending = new_pending(role, collective->call, collective->comm);
      int sends_own_part = role == SENDER && is_replaced && shape->send.reach == ALL_IN_ONE;
      describe_side(&pending->own.note, collective, side, sends_own_part ? collective->own_rank : member);
      pending->peer = member, pending->tag = -2 - (collective->comm->collectives & 0xfffffff);
      pending->is_reported = role == SENDER;
      role == SENDER ? send_note(pending) : ask_for_note(pending);
      leave(pending, collective->call);
    }
  }
}

static void describe_data(struct ballot *ballot, const struct collective_call *collective, const struct shape_of_data *shape) {
  const struct invocation *call = collective->call;
  int is_root = collective->own_rank == collective->root, is_broadcast = shape == SHAPES;
  check_side(collective, shape->send, is_broadcast && !is_root);
  if (!call->spec->op || collective->root == ANY || is_root) check_side(collective, shape->receive, 1);
  if (shape->send.has_counts || shape->receive.has_counts) return exchange_notes(collective, shape);
  int has_send = is_given(collective, shape->send) || call->spec->op, has_receive = is_given(collective, shape->receive);
  describe_side(&ballot->note, collective, has_send && !(has_receive && shape->receive.reach == ALL_AT_ROOT) ? shape->send : shape->receive, 0);
  if (!has_send || !has_receive || call->spec->op) return;
  struct note sent, received;
  describe_side(&sent, collective, shape->send, 0);
  describe_side(&received, collective, shape->receive, 0);
  compare_transfer(call->site->address, &sent, &received, 0);
}

static struct pending *vote(const struct invocation *call, struct comm *comm, int *may_leave) {
  const struct spec *spec = call->spec;
  const char *name = spec->name + strlen("MPI_") + (spec->shape == STARTS);
  struct collective_call collective = {call, comm, .root = spec->peer ? (int)call->arguments[spec->peer] : ANY};
  const struct shape_of_data *shape = SHAPES;
  while (shape->name && strcasecmp(shape->name, name)) shape++;
  MPI(Comm_rank, comm->handle, &collective.own_rank);
  struct pending *pending = collective.pending = new_pending(VOTER, call, comm);
  struct ballot *ballot = &pending->own;
  *ballot = (struct ballot){.root = collective.root, .votes = 1};
  write_note(&ballot->note, call, comm, 0, 0);
  if (spec->op || !strcasecmp(name, "reduce_scatter")) name_operation(ballot->op, handle_of(call->arguments[4]));
  if (shape->name) describe_data(ballot, &collective, shape);
  ballot->note.tag = comm->collectives;
  MPI(Iallreduce, ballot, &pending->other, 1, ballot_type, ballot_operation, comm->handle, &pending->note_request);
  int needs_all = !strcasecmp(name, "barrier") || !strcmp(name, "Finalize") || spec->made || (!strncasecmp(name, "all", 3) && ballot->note.bytes);
  *may_leave = !needs_all;
  return pending;
}

static int collective(const struct invocation *call) {
  const struct spec *spec = call->spec;
  int is_on_object = !spec->made && (!strncmp(spec->name, "MPI_Win", 7) || !strncmp(spec->name, "MPI_File", 8));
  struct comm *comm = is_on_object ? 0 : comm_of(call->arguments[spec->comm]);
  if (!comm || comm->peers != comm->size) return call_unlocked(call);
  int may_leave;
  struct pending *pending = vote(call, comm, &may_leave);
  pending->awaits_receiver = may_leave;
  if (spec->shape == BLOCKS) {
    await_ballot(pending, call, may_leave);
    /* The notes of a call with an array of counts were sent before the votes, but may come after them. */
    for (int tries = 0; tries < 100 && left_pending.previous != &left_pending && left_pending.previous->tag < ANY; tries++) sweep_left(2 * comm->size + 8);
    leave(pending, call);
    return call_unlocked(call);
  }
  int error = call_real(call->wrapper, call->arguments);
  pending->is_active = 1;
  if (!error && pending->type) pending->contents = contents_of(pending->buffer, pending->count, datatype_of(pending->type));
  error ? leave(pending, call) : keep_request(pending, call->arguments[spec->request]);
  return error;
}
