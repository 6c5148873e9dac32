/* Sends and receives. */

/* Among the latest transfers, an open one whose buffer may not be used so. */
static const struct pending *user_of(word start, word end, int writes, const struct pending *own) {
  enum { COMPARED = 64 };
  int compared = 0;
  for (struct pending *other = all_pending.previous; start < end && other && other != &all_pending && compared++ < COMPARED; other = other->previous)
    if (other != own && other->is_active && start < other->end && other->start < end && (writes || other->role != SENDER)) return other;
  return 0;
}

static void check_overlap(const struct invocation *call, word start, word end, int writes, const struct pending *own) {
  const struct pending *other = user_of(start, end, writes, own);
  if (other && call->spec->shape == EXCHANGES && other->site == call->site->address)
    report(0, "buffer-overlap", "gives %s send and receive buffers that overlap. MPI_Sendrecv_replace is for that.", call->spec->name);
  else if (other)
    report(0, "buffer-overlap", "gives %s a buffer that overlaps that of %s (%s), which is not complete.", call->spec->name,
           other->own.note.call, other->own.note.label);
}

static void check_not_pending(void *start, word bytes, void *caller) {
  /* Inside an MPI call, this thread may hold the lock. */
  if (!notes_comm || outer_frame || all_pending.next == &all_pending || !is_checked(caller)) return;
  lock_checks();
  const struct pending *other = user_of((word)start, (word)start + bytes, 1, 0);
  if (other) report(0, "buffer-modified", "frees the buffer of %s (%s), which is not complete.", other->own.note.call, other->own.note.label);
  if (ledger.is_multiple) unlock_checks();
}

/* Its buffer, count and datatype are the arguments from `first` on. Null if it cannot be checked. */
static struct pending *describe_message(const struct invocation *call, enum role role, int first, int peer, int tag) {
  struct comm *comm = comm_of(call->arguments[call->spec->comm]);
  const struct datatype *type = first < 0 ? 0 : datatype_of(call->arguments[first + 2]);
  word count = first < 0 ? 0 : count_at(call, first + 1);
  int is_any = role == RECEIVER && peer == mpi.any_source;
  if (!comm || (first >= 0 && !type) || count < 0 || (!is_any && world_rank(comm, peer) < 0)) return 0;
  struct pending *pending = new_pending(role, call, comm);
  pending->given_peer = is_any ? ANY : peer, pending->given_tag = tag == mpi.any_tag ? ANY : tag;
  pending->may_be_shorter = 1;
  write_note(&pending->own.note, call, comm, count, type);
  if (!type || !check_buffer(call, role, call->arguments[first], count, type)) return pending;
  pending->buffer = call->arguments[first], pending->count = count, pending->type = type->handle;
  /* Of buffers with gaps, only the first byte is compared: they may be interleaved. */
  if (pending->own.note.bytes && (is_contiguous(type) || !type->has_addresses)) {
    pending->start = pending->buffer + type->true_start;
    pending->end = pending->start + (is_contiguous(type) ? pending->own.note.bytes : 1);
  }
  return pending;
}

static void compare_note(struct pending *pending) {
  const struct note *sent = &pending->other.note, *own = &pending->own.note;
  if (pending->role != RECEIVER || !sent->call[0] || pending->is_reported) return;
  are_notes_unreliable |= sent->comm != own->comm || sent->tag != pending->tag;
  pending->is_reported = 1;
  /* A probe has no datatype. */
  if (!are_notes_unreliable && own->type[0]) compare_transfer(pending->site, sent, own, pending->may_be_shorter);
}

static void compare_ballot(struct pending *pending);

/* Gives whether the checks are done with it. */
static int settle(struct pending *pending) {
  if (!is_note_done(pending)) return 0;
  compare_note(pending);
  compare_ballot(pending);
  return 1;
}

static void sweep_left(word most) {
  for (struct pending *pending = left_pending.next, *next; most-- > 0 && pending != &left_pending; pending = next) {
    next = pending->next;
    int is_settled = settle(pending);
    if (is_settled && pending->is_freed) MPI(Request_free, &pending->request);
    if (is_settled) drop_pending(pending);
  }
}

/* The program is done with it. A persistent one lives on as a copy, since MPI holds the address of its note. */
static void leave(struct pending *pending, const struct invocation *call) {
  forget_request(pending);
  if (pending->is_persistent && !pending->is_freed) {
    struct pending *copy = new_pending(pending->role, call, pending->comm), links = *copy;
    *copy = *pending;
    copy->next = links.next, copy->previous = links.previous;
    copy->note_request = copy->is_active = copy->is_unresolved = 0;
    keep_request(copy, (word)&pending->request);
  }
  pending->is_active = 0, pending->is_left = 1;
  pending->buffer = pending->start = pending->end = 0;
  unlink_pending(pending);
  append_pending(&left_pending, pending);
  if (settle(pending) && !pending->is_freed) drop_pending(pending);
  else sweep_left(2);
}

/* After MPI has begun it. */
static void begin_message(struct pending *pending, const struct invocation *call, int may_change) {
  pending->peer = pending->given_peer, pending->tag = pending->given_tag;
  pending->is_active = 1, pending->is_reported = 0, pending->other.note.call[0] = 0;
  if (pending->role == RECEIVER) return queue_receive(pending);
  send_note(pending);
  pending->contents = may_change && pending->type ? contents_of(pending->buffer, pending->count, datatype_of(pending->type)) : 0;
  pending->awaits_receiver = !strstr(pending->own.note.call, "Bsend") && !strstr(pending->own.note.call, "bsend");
}

static void report_unsafe_send(struct pending *send, const struct stall *other) {
  const struct note *own = &send->own.note;
  int peer = own_stall.peer;
  send->is_reported = 1;
  if (!strcmp(other->call, "MPI_Finalize"))
    report(AT(send->site), "message-unreceived", "sends rank %d a message with tag %d in %s, which it never receives: it has come to MPI_Finalize (%s).", peer, send->tag, own->call, other->label);
  else if (other->receives && other->peer == ledger.rank && other->comm == own->comm)
    report(AT(send->site), "unsafe-send", "sends rank %d a message with tag %d in %s, while that waits for one with tag %ld in %s (%s). Either a tag "
           "is wrong, or this works only as long as MPI buffers the message.", peer, send->tag, own->call, (long)other->tag, other->call, other->label);
  else
    report(AT(send->site), "unsafe-send", "depends on MPI buffering the message of %s: rank %d does not receive it before its own %s (%s) returns, "
           "and that waits for this rank. A larger message would hang.", own->call, peer, other->call, other->label);
}

/* Until the program's own wait for it would return at once. */
static void await_message(struct pending *pending, const struct invocation *call) {
  enum { LATEST_NOTE = 2000 * MILLISECOND };
  int status[8];
  if (settle(pending) && is_complete(pending->request, status)) return;
  word peer = pending->peer == ANY ? ANY : world_rank(pending->comm, pending->peer), completed = -1;
  struct wait wait = begin_wait(call, pending->own.note.comm, peer, pending->tag);
  wait.bytes = pending->own.note.bytes, wait.stall.receives = pending->role == RECEIVER;
  int needs_note = pending->role == RECEIVER ? !are_notes_unreliable : pending->awaits_receiver && !site_at(pending->site)->is_unsynchronised;
  for (;;) {
    if (needs_note && settle(pending)) needs_note = 0;
    /* MPI raises the error of a message that is too long as soon as it is asked, so the note comes first. */
    int is_done = (!needs_note || wait.waited > LATEST_NOTE / 4) && is_complete(pending->request, status);
    if (is_done && !needs_note) return;
    if (is_done && completed < 0) completed = wait.waited;
    if (is_done && pending->role == RECEIVER && wait.waited > completed + LATEST_NOTE) are_notes_unreliable = 1, needs_note = 0;
    if (needs_note && pending->role == SENDER && wait.waited > LONGEST_OWN_WAIT) site_at(pending->site)->is_unsynchronised = is_done, needs_note = 0;
    if (!pause_in(&wait) || !needs_note || pending->role != SENDER || peer < 0 || settle(pending)) continue;
    const struct stall *other = &stalls[peer];
    int is_on_its_way = other->receives && may_be_equal(other->peer, ledger.rank) && other->comm == wait.stall.comm && may_be_equal(other->tag, pending->tag);
    if (is_on_its_way) continue;
    int is_synchronous = strstr(pending->own.note.call, "Ssend") || strstr(pending->own.note.call, "ssend");
    if (leads_back(peer) && !is_synchronous) report_unsafe_send(pending, other);
    needs_note = 0;
  }
}

static void check_unchanged(struct pending *pending) {
  if (pending->contents && pending->type && pending->contents != contents_of(pending->buffer, pending->count, datatype_of(pending->type)))
    report(0, "buffer-modified", "has changed the buffer of %s (%s) before that was complete.", pending->own.note.call, pending->own.note.label);
  pending->contents = 0;
}

/* MPI_Isend, MPI_Irecv and their persistent forms. */
static int start_message(const struct invocation *call) {
  const word *arguments = call->arguments;
  struct pending *pending = describe_message(call, call->spec->kind == RECEIVE ? RECEIVER : SENDER, 0, arguments[3], arguments[4]);
  if (pending && call->spec->shape == STARTS) check_overlap(call, pending->start, pending->end, pending->role == RECEIVER, pending);
  int error = call_real(call->wrapper, arguments);
  if (pending && error) drop_pending(pending);
  if (!pending || error) return error;
  keep_request(pending, arguments[6]);
  pending->is_persistent = call->spec->shape == PREPARES;
  if (!pending->is_persistent) begin_message(pending, call, 1);
  return 0;
}

/* One side of a blocking call, as a call that returns at once. `pending` may be null. */
static int start_side(const struct invocation *call, struct pending *pending, int receives, const word *data, int peer, int tag, word *request) {
  word comm = call->arguments[call->spec->comm];
  if (pending) check_overlap(call, pending->start, pending->end, receives, pending);
#define START(name) MPI(name, data[0], (int)data[1], data[2], peer, tag, comm, request)
  int error = receives ? START(Irecv) : call->spec->kind == SYNC_SEND ? START(Issend) : call->spec->name[4] == 'B' ? START(Ibsend) : START(Isend);
  if (pending && !error) pending->request = *request, begin_message(pending, call, 0);
  return error;
}

/* A call that is not taken apart: a probe that takes its message, or a call with a count past 32 bits or one buffer for both ways. */
static int exchange_whole(const struct invocation *call, struct pending *send, struct pending *receive, int status_position) {
  word arguments[MOST_ARGUMENTS];
  int own_status[8], *status = own_status;
  struct invocation with_status = *call;
  with_status.arguments = memcpy(arguments, call->arguments, sizeof arguments);
  if (receive && arguments[status_position] != abi.status_ignore) status = (int *)arguments[status_position];
  if (receive) arguments[status_position] = (word)status;
  if (send) begin_message(send, call, 0);
  /* Its sender may wait for the note to be taken before it sends what this call needs. */
  int is_early = receive && send && receive->given_peer != ANY && receive->given_tag != ANY;
  if (is_early) begin_message(receive, call, 0);
  int error = call_unlocked(&with_status);
  if (receive && !is_early && !error && (!call->spec->flag || *(int *)arguments[call->spec->flag])) {
    receive->given_peer = status[abi.status_source], receive->given_tag = status[abi.status_source + 1];
    begin_message(receive, call, 0);
  }
  if (send) leave(send, call);
  /* What a probe has taken is compared when it is received. */
  if (receive && !send && receive->is_active && !receive->own.note.type[0]) keep_request(receive, arguments[status_position - 1]);
  else if (receive) leave(receive, call);
  return error;
}

static int exchange(const struct invocation *call) {
  const struct spec *spec = call->spec;
  const word *arguments = call->arguments;
  int sends = spec->kind != RECEIVE, receives = !sends || spec->shape == EXCHANGES, is_in_place = spec->source == 5;
  int first = spec->source > 5 ? 5 : 0, source = sends ? spec->source : 3, status = spec->comm + 1;
  struct pending *receive = receives ? describe_message(call, RECEIVER, first, arguments[source], arguments[source + 1]) : 0;
  struct pending *send = sends ? describe_message(call, SENDER, 0, arguments[3], arguments[4]) : 0;
  if (!send && !receive) return call_unlocked(call);
  if (is_in_place || count_at(call, 1) > INT32_MAX || count_at(call, first + 1) > INT32_MAX) return exchange_whole(call, send, receive, status);
  word requests[2] = {0, 0};
  int error = receives ? start_side(call, receive, 1, arguments + first, arguments[source], arguments[source + 1], &requests[0]) : 0;
  if (!error && sends) error = start_side(call, send, 0, arguments, arguments[3], arguments[4], &requests[1]);
  if (!error && receive) await_message(receive, call);
  if (!error && send) await_message(send, call);
  if (receive && receive->is_unresolved && has_wildcard(receive)) resolve_receives();
  if (receive && receive->is_unresolved && has_wildcard(receive)) unqueue_receive(receive), are_notes_unreliable = 1;
  if (send) leave(send, call);
  if (receive) leave(receive, call);
  unlock_checks();
  if (!error && sends) error = MPI(Wait, &requests[1], abi.status_ignore);
  if (!error && receives) error = MPI(Wait, &requests[0], arguments[status]);
  lock_checks();
  return error;
}

/* MPI_Probe, MPI_Mprobe and the forms that return at once. */
static int probe(const struct invocation *call) {
  const word *arguments = call->arguments;
  struct comm *comm = comm_of(arguments[2]);
  int source = arguments[0], is_there = 0;
  if (comm && call->spec->shape == BLOCKS && (source == mpi.any_source || world_rank(comm, source) >= 0)) {
    struct wait wait = begin_wait(call, comm->id, source == mpi.any_source ? ANY : world_rank(comm, source), (int)arguments[1]);
    wait.stall.receives = 1;
    while (!MPI(Iprobe, source, (int)arguments[1], arguments[2], &is_there, abi.status_ignore) && !is_there) pause_in(&wait);
  }
  struct pending *receive = call->spec->kind == RECEIVE ? describe_message(call, RECEIVER, -1, source, arguments[1]) : 0;
  if (receive) receive->other.note.call[0] = 0;
  return exchange_whole(call, 0, receive, call->spec->shape == PEEKS ? 5 : 4);
}

/* MPI_Mrecv and MPI_Imrecv. */
static void compare_probed(const struct invocation *call) {
  struct pending *pending = call->arguments[3] ? pending_of(handle_at(call->arguments[3], 0)) : 0;
  const struct datatype *type = datatype_of(call->arguments[2]);
  if (!pending) return;
  word comm = pending->own.note.comm;
  write_note(&pending->own.note, call, pending->comm, count_at(call, 1), type);
  pending->own.note.comm = comm, pending->site = call->site->address;
  check_buffer(call, RECEIVER, call->arguments[0], count_at(call, 1), type);
  leave(pending, call);
}
