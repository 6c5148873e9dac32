/* The calls that start, complete, cancel and free requests. */

enum { UNDEFINED = -32766 };

static int request_count(const struct invocation *call) { return call->spec->has_request_array ? (int)call->arguments[0] : 1; }

static word request_place(const struct invocation *call, int index) {
  return call->arguments[call->spec->has_request_array] + index * (mpi.has_pointers ? sizeof(word) : sizeof(int));
}

static struct pending *pending_at(const struct invocation *call, int index) {
  return call->arguments[call->spec->has_request_array] ? pending_of(handle_at(request_place(call, index), 0)) : 0;
}

static void complete(struct pending *pending, const struct invocation *call) {
  check_unchanged(pending);
  leave(pending, call);
}

static int activate_requests(const struct invocation *call) {
  int error = call_real(call->wrapper, call->arguments);
  for (int index = 0; !error && index < request_count(call); index++) {
    struct pending *pending = pending_at(call, index);
    if (!pending || pending->is_active) continue;
    check_overlap(call, pending->start, pending->end, pending->role == RECEIVER, pending);
    begin_message(pending, call, 1);
  }
  return error;
}

/* MPI must not complete a receive with a wildcard before the checks have seen whose message it has. So with one of those
   among its requests, a call for any or some of them is carried out here. */
static int complete_some(const struct invocation *call) {
  const struct spec *spec = call->spec;
  const word *arguments = call->arguments;
  int is_some = spec->shape == AWAITS_SOME, done = 0, error = 0, status[8];
  word statuses = arguments[is_some || spec->flag ? 4 : 3];
  struct wait wait = begin_wait(call, UNKNOWN_COMM, ANY, ANY);
  do {
    for (int index = 0; index < request_count(call) && !error && (is_some || !done); index++) {
      struct pending *pending = pending_at(call, index);
      word place = request_place(call, index), request = handle_at(place, 0);
      if (pending ? !pending->is_active || (pending->is_unresolved && has_wildcard(pending)) : request == mpi.request_null) continue;
      if (!is_complete(request, status)) continue;
      if (pending) complete(pending, call);
      error = MPI(Wait, place, statuses == abi.status_ignore ? statuses : statuses + done * abi.status_bytes);
      ((int *)arguments[2 + is_some])[done++] = index;
    }
  } while (!done && !spec->flag && (pause_in(&wait), 1));
  if (is_some) *(int *)arguments[2] = done;
  else if (!done) *(int *)arguments[2] = UNDEFINED;
  if (!is_some && spec->flag) *(int *)arguments[spec->flag] = done;
  return error;
}

static int complete_requests(const struct invocation *call) {
  const struct spec *spec = call->spec;
  int count = request_count(call) > 0 ? request_count(call) : 0, is_wait_for_all = spec->shape == AWAITS_ALL && !spec->flag, has_unknown_sender = 0;
  struct pending *few[32], **all = count <= 32 ? few : allocate(count * sizeof *all);
  if (!all) abort();
  if (unresolved) resolve_receives();
  for (int index = 0; index < count; index++) {
    struct pending *pending = all[index] = pending_at(call, index);
    if (!pending || !pending->is_active) all[index] = 0;
    else if (is_wait_for_all && pending->role == VOTER) await_ballot(pending, call, pending->awaits_receiver);
    else if (is_wait_for_all) await_message(pending, call);
    else settle(pending);
    if (all[index] && is_wait_for_all && unresolved) resolve_receives();
    has_unknown_sender |= all[index] && pending->is_unresolved && has_wildcard(pending);
  }
  int error = 0;
  if (has_unknown_sender && spec->shape != AWAITS_ALL) {
    error = complete_some(call);
  } else if (has_unknown_sender && spec->flag) {
    *(int *)call->arguments[spec->flag] = 0;
  } else {
    /* Once MPI has freed a request, another thread may get its handle. */
    error = spec->flag || is_wait_for_all ? call_real(call->wrapper, call->arguments) : call_unlocked(call);
    int is_in_vain = !error && spec->flag && !*(int *)call->arguments[spec->flag];
    for (int index = 0; index < count && !is_in_vain; index++) {
      struct pending *pending = all[index];
      if (!pending || !pending->is_active) continue;
      int is_over = pending->is_persistent ? !error && has_completed(spec, call->arguments, index) : handle_at(request_place(call, index), 0) != pending->request;
      if (is_over && pending->is_unresolved && has_wildcard(pending)) unqueue_receive(pending), are_notes_unreliable = 1;
      if (is_over) complete(pending, call);
    }
  }
  if (all != few) munmap(all, count * sizeof *all);
  return error;
}

/* MPI_Request_get_status frees the buffer for the program, though the request lives on. */
static int ask_status(const struct invocation *call) {
  struct pending *pending = pending_of(handle_of(call->arguments[0]));
  int error = call_real(call->wrapper, call->arguments);
  if (error || !pending || !*(int *)call->arguments[1]) return error;
  check_unchanged(pending);
  pending->awaits_receiver = 0, pending->start = pending->end = 0;
  return 0;
}

static int free_request(const struct invocation *call) {
  struct pending *pending = pending_at(call, 0);
  if (pending && pending->is_active) {
    pending->is_freed = 1;
    leave(pending, call);
    set_handle(call->arguments[0], mpi.request_null);
    return 0;
  }
  if (pending) forget_request(pending), drop_pending(pending);
  return call_real(call->wrapper, call->arguments);
}

static int cancel_request(const struct invocation *call) {
  struct pending *pending = pending_at(call, 0);
  int error = call_real(call->wrapper, call->arguments), status[8], was_cancelled = 0;
  if (error || !pending || !pending->is_active || pending->role == VOTER) return error;
  if (pending->role == SENDER) {
    pending->awaits_receiver = 0, pending->is_reported = 1;
    return 0;
  }
  /* A receive that cannot be cancelled has its message, which may be long on its way. */
  for (int tries = 0; tries < 100 && !is_complete(pending->request, status); tries++) continue;
  if (is_complete(pending->request, status)) MPI(Test_cancelled, status, &was_cancelled);
  if (!was_cancelled) return 0;
  pending->is_reported = 1;
  if (pending->is_unresolved) unqueue_receive(pending);
  if (!pending->note_request) return are_notes_unreliable |= pending->other.note.call[0] != 0, 0;
  MPI(Cancel, &pending->note_request);
  MPI(Wait, &pending->note_request, status);
  MPI(Test_cancelled, status, &was_cancelled);
  pending->note_request = 0;
  are_notes_unreliable |= !was_cancelled;
  return 0;
}

static void report_unfinished(void) {
  for (struct pending *pending = all_pending.next; pending != &all_pending; pending = pending->next)
    if (pending->is_active)
      report(AT(pending->site), "request-leaked", "leaves the request of %s open: no wait or test completes it before MPI_Finalize.", pending->own.note.call);
}

/* After every rank has come to MPI_Finalize, a receiver that has lost count of its notes takes them all. */
static void take_stray_notes(void) {
  struct note any;
  int is_there = 1, status[8];
  while (are_notes_unreliable && !MPI(Iprobe, mpi.any_source, mpi.any_tag, notes_comm, &is_there, status) && is_there)
    MPI(Recv, &any, (int)sizeof any, abi.byte, mpi.any_source, mpi.any_tag, notes_comm, status);
}

static void report_unreceived(void) {
  enum { LATEST_RECEIPT = 2000 * MILLISECOND };
  struct wait wait = {.next_round = INT64_MAX / 2};
  int is_awaited = 1;
  for (; is_awaited && wait.waited < LATEST_RECEIPT; pause_in(&wait)) {
    sweep_left(INT64_MAX);
    is_awaited = 0;
    for (struct pending *send = left_pending.next; send != &left_pending; send = send->next) is_awaited |= !send->is_reported;
  }
  for (struct pending *send = left_pending.next; send != &left_pending; send = send->next)
    if (send->role == SENDER && !send->is_reported)
      report(AT(send->site), "message-unreceived", "sends rank %ld a message with tag %d in %s, which it never receives.",
             (long)world_rank(send->comm, send->peer), send->tag, send->own.note.call);
}
