/* What is noted before and after one MPI call. The caller holds the lock. */

enum { PROC_NULL = -2 };

static struct call *free_calls;
/* The probe of the last poll in vain stays, so that pdbg sees what a loop polls for. */
static struct operation *last_peek;

static word coarse_time(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void note_return(void) {
  word time = coarse_time();
  if (time - ledger.last_return > ledger.longest_silence) ledger.longest_silence = time - ledger.last_return;
  ledger.last_return = time;
  ledger.calls_returned++;
}

static struct call *begin_call(const char *name, word thread, void *site, void *frame) {
  struct call *call = free_calls ? free_calls : add_row(&ledger.calls, sizeof *call);
  if (!call) return 0;
  free_calls = call->next_free;
  *call = (struct call){.thread = thread, .name = name, .site = site, .frame = frame, .begun = ledger.last_begun = coarse_time()};
  __atomic_store_n(&call->serial, ++ledger.calls_begun, __ATOMIC_RELEASE);
  return call;
}

static void end_call(struct call *call) {
  call->serial = 0;
  call->next_free = free_calls;
  free_calls = call;
}

static void add_to_call(struct call *call, struct operation *operation) {
  operation->next_of_call = call->operations;
  call->operations = operation;
}

static void note_awaited(struct operation *operation, const struct call *call) {
  operation->awaited = call->serial;
  operation->awaited_by = call->name;
  operation->awaited_at = call->site;
}

/* An operation that `call` makes, of the given shape. */
static void add_operation(struct call *call, enum shape shape, enum kind kind, word handle, int peer, int tag) {
  struct comm *comm = find_comm(handle_of(handle));
  word number = 0;
  if (kind == COLLECTIVE) {
    tag = 0;
    if (!comm || comm->peers != comm->size) peer = ANY;
    if (comm && !comm->is_meeting) number = ++comm->collectives;
    if (number) comm->history[number % HISTORY] = (struct collective){call->name, call->site, peer};
  } else if (kind > COLLECTIVE) {
    if (!comm || peer == PROC_NULL) kind = NOTHING;
  } else if (peer == mpi.proc_null) {
    kind = NOTHING;
  } else if (peer == mpi.any_source) {
    peer = ANY;
  }
  if (tag == mpi.any_tag) tag = ANY;
  struct operation *operation = new_operation();
  if (!operation) {
    call->unknown_requests++;
    return;
  }
  operation->is_active = operation->awaited = operation->request_index = 0;
  operation->kind = kind;
  operation->name = call->name;
  operation->site = call->site;
  operation->comm = comm ? comm->id : UNKNOWN_COMM;
  operation->peer = peer;
  operation->tag = tag;
  operation->number = number;
  operation->is_persistent = shape == PREPARES;
  if (shape != PREPARES) activate(operation);
  if (shape != PREPARES && shape != STARTS) note_awaited(operation, call);
  add_to_call(call, operation);
}

/* Of the collective that has just begun. Only arguments that count in this rank are read. */
static void note_payload(const struct spec *spec, const word *arguments) {
  struct comm *comm = find_comm(handle_of(arguments[spec->comm]));
  if (!comm || comm->peers != comm->size) return;
  int at = spec->root_count && world_rank(comm, arguments[spec->peer]) == ledger.rank ? spec->root_count : spec->count;
  struct collective *collective = &comm->history[comm->collectives % HISTORY];
  collective->count = spec->has_large_counts ? arguments[at] : (int)arguments[at];
  collective->op = spec->op ? handle_of(arguments[spec->op]) : 0;
  collective->datatype = handle_of(arguments[at + 1]);
}

/* The rank whose part of a window the call is about. */
static int target_of(const struct spec *spec, const word *arguments) {
  if (spec->has_all_targets) return ANY;
  return (int)arguments[spec->peer] == mpi.proc_null ? PROC_NULL : arguments[spec->peer];
}

static void note_requests(struct call *call, const struct spec *spec, const word *arguments) {
  word requests = arguments[spec->has_request_array];
  int count = spec->has_request_array ? (int)arguments[0] : 1;
  for (int index = 0; requests && index < count; index++) {
    word request = handle_at(requests, index);
    if (is_spent(request)) continue;
    struct operation *operation = find_request(request);
    if (!operation) {
      call->unknown_requests++;
    } else if (spec->shape == ACTIVATES) {
      operation->site = call->site;
      activate(operation);
    } else if (spec->shape == FREES_REQUEST) {
      drop_operation(operation);
    } else if (operation->is_active && operation->awaited != call->serial) {
      operation->request_index = index;
      note_awaited(operation, call);
      add_to_call(call, operation);
    }
  }
}

static void before_call(struct call *call, const struct spec *spec, const word *arguments) {
  switch (spec->shape) {
  case SPOILS_COUNTS:
    ledger.is_miscounted = 1;
    break;
  case FREES_COMM: {
    struct comm *comm = arguments[0] ? find_comm(handle_at(arguments[0], 0)) : 0;
    if (comm && spec->kind == COLLECTIVE) add_operation(call, BLOCKS, COLLECTIVE, comm->handle, ANY, 0);
    if (comm) comm->handle = 0;
    break;
  }
  case EXCHANGES:
    add_operation(call, BLOCKS, RECEIVE, arguments[spec->comm], arguments[spec->source], arguments[spec->source + 1]);
    /* fall through */
  case BLOCKS:
  case STARTS:
  case PREPARES:
  case PEEKS: {
    enum kind kind = spec->shape == PEEKS ? PROBE : spec->kind;
    int peer = kind == COLLECTIVE && !spec->peer ? ANY : arguments[spec->peer];
    add_operation(call, spec->shape, kind, arguments[spec->comm], peer, arguments[spec->tag]);
    if (spec->count) note_payload(spec, arguments);
    break;
  }
  case JOINS_GROUPS:
    add_operation(call, BLOCKS, COLLECTIVE, arguments[spec->comm], arguments[spec->peer], 0);
    /* fall through */
  case GATHERS_GROUP:
    if (search_comms(meeting_handle(call->thread))) add_operation(call, BLOCKS, COLLECTIVE, meeting_handle(call->thread), ANY, 0);
    break;
  case LOCKS: {
    enum kind kind = !spec->has_all_targets && (int)arguments[0] == mpi.exclusive_lock ? EXCLUSIVE_LOCK : SHARED_LOCK;
    add_operation(call, BLOCKS, kind, arguments[spec->comm], target_of(spec, arguments), 0);
    break;
  }
  case FLUSHES:
  case UNLOCKS: {
    struct comm *window = find_comm(handle_of(arguments[spec->comm]));
    for (struct operation *claim = window_locks; claim; claim = claim->next)
      if (is_claim_on(claim, window, target_of(spec, arguments))) note_awaited(claim, call);
    break;
  }
  case ACTIVATES:
  case AWAITS_ALL:
  case AWAITS_ANY:
  case AWAITS_SOME:
  case FREES_REQUEST:
    note_requests(call, spec, arguments);
  }
}

/* Whether a wait or a test that has succeeded says so of this request. */
static int has_completed(const struct spec *spec, const word *arguments, word index) {
  if (spec->shape == AWAITS_ALL) return 1;
  int index_or_count = *(int *)arguments[2];
  if (spec->shape == AWAITS_ANY) return index_or_count == index;
  for (int i = 0; i < index_or_count; i++)
    if (((int *)arguments[3])[i] == index) return 1;
  return 0;
}

static NOT_INLINED void note_failed_collective(const struct operation *operation) {
  FOR_EACH_ROW(comm, comm, ledger.comms) {
    if (comm->id == operation->comm && comm->collectives == operation->number)
      comm->history[operation->number % HISTORY].has_failed = 1;
  }
}

static void after_call(struct call *call, const struct spec *spec, const word *arguments, int has_failed) {
  int is_in_vain = !has_failed && spec->flag && !*(int *)arguments[spec->flag];
  int gives_request = !has_failed && (spec->shape == STARTS || spec->shape == PREPARES);
  if (!is_in_vain) note_return();
  ledger.is_miscounted |= has_failed && spec->kind != COLLECTIVE;
  for (struct operation *operation = call->operations; operation; operation = operation->next_of_call) {
    if (has_failed && spec->kind == COLLECTIVE) note_failed_collective(operation);
    if (operation->request && operation->is_persistent) {
      if (!has_failed && !is_in_vain && has_completed(spec, arguments, operation->request_index))
        operation->is_active = 0;
    } else if (operation->request) {
      /* MPI clears the handle of a request that is complete. */
      if (handle_at(arguments[spec->has_request_array], operation->request_index) != operation->request)
        drop_operation(operation);
    } else if (gives_request && !is_spent(handle_at(arguments[spec->request], 0))) {
      add_request(operation, handle_at(arguments[spec->request], 0));
    } else if (spec->shape == LOCKS && operation->kind != NOTHING && !has_failed) {
      keep_window_lock(operation);
    } else if (spec->shape == PEEKS && is_in_vain) {
      if (last_peek) drop_operation(last_peek);
      last_peek = operation;
    } else {
      /* MPI_Improbe has taken the message. */
      if (spec->shape == PEEKS && spec->kind == RECEIVE && operation->kind == PROBE) {
        operation->kind = RECEIVE;
        activate(operation);
      }
      drop_operation(operation);
    }
  }
  if (spec->shape == UNLOCKS) drop_window_locks(find_comm(handle_of(arguments[spec->comm])), target_of(spec, arguments));
  if (spec->shape == JOINS_GROUPS || spec->shape == GATHERS_GROUP) close_meeting(call->thread);
  end_call(call);
}

/* The call will not return: an error handler has left it by an exception or by longjmp. It counts as failed.
   Its requests may or may not be complete, and stay. */
static void after_abandoned_call(struct call *call) {
  note_return();
  ledger.is_miscounted = 1;
  for (struct operation *operation = call->operations; operation; operation = operation->next_of_call)
    if (!operation->request) drop_operation(operation);
  close_meeting(call->thread);
  end_call(call);
}
