/* Starts and ends the checks, and takes each call to its own. */

#define WINDOW_CALL(Name, name, target, window) COUNTED(Name, name, .shape = USES_WINDOW, .peer = target, .comm = window)
WINDOW_CALL(Put, put, 3, 7)
WINDOW_CALL(Get, get, 3, 7)
WINDOW_CALL(Rput, rput, 3, 7)
WINDOW_CALL(Rget, rget, 3, 7)
WINDOW_CALL(Accumulate, accumulate, 3, 8)
WINDOW_CALL(Raccumulate, raccumulate, 3, 8)
WINDOW_CALL(Get_accumulate, get_accumulate, 6, 11)
WINDOW_CALL(Fetch_and_op, fetch_and_op, 3, 6)
WINDOW_CALL(Compare_and_swap, compare_and_swap, 4, 6)
WINDOW_CALL(Win_start, win_start, 0, 2)
WINDOW_CALL(Win_complete, win_complete, 0, 0)
PLAIN(Type_commit, type_commit, .shape = CHANGES_TYPE)
PLAIN(Type_free, type_free, .shape = CHANGES_TYPE)
COUNTED(Mrecv, mrecv, .shape = TAKES_PROBED)
COUNTED(Imrecv, imrecv, .shape = TAKES_PROBED)
PLAIN(Request_get_status, request_get_status, .shape = ASKS_STATUS, .flag = 1)
PLAIN(Comm_set_attr, comm_set_attr, .shape = SETS_ATTRIBUTE)

/* MPI_Finalize deletes the attributes of MPI_COMM_SELF, and their callbacks may still communicate, unseen. */
static int has_finalize_callback;

int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void), void *library);
static void lock_heap(void) { take(&is_heap_locked); }
static void unlock_heap(void) { give(&is_heap_locked); }

static void start_checks(void) {
  const char *chosen = getenv("PDBG_CHECK");
  struct stat reporter;
  if (!chosen || syscall(SYS_fstat, REPORTER, &reporter) || !S_ISSOCK(reporter.st_mode)) return;
  checked_process = getpid();
  /* The first use loads a library. */
  note_stack((void *[STACK_DEPTH]){0});
  checks_mpi = strstr(chosen, "mpi") != 0;
  if (!strstr(chosen, "heap")) return;
  if (dlsym(RTLD_DEFAULT, "__asan_init")) return report(0, "", "leaves its heap to AddressSanitizer.");
  if (!open_heap()) return report(0, "", "has no address space for the heap's check; lift `ulimit -v`.");
  catch_signal(SIGSEGV);
  __register_atfork(lock_heap, unlock_heap, unlock_heap, 0);
  checks_heap = 1;
}

static void start_mpi_checks(void) {
  int unused[3];
  /* The programs that it starts are no ranks. */
  fcntl(REPORTER, F_SETFD, FD_CLOEXEC);
  if (!checks_mpi) return;
  abi.byte = mpi.has_pointers ? find_object("ompi_mpi_byte") : 0x4c00010d;
  if (ledger.status != RECORDING || !abi.byte || mpi.world < FIRST_POINTER || !(stalls = allocate(ledger.size * sizeof *stalls)))
    return report(0, "", "is not checked for its use of MPI: that needs Open MPI or one of the MPICH family, without the standard ABI.");
  abi.type_null = mpi.has_pointers ? find_object("ompi_mpi_datatype_null") : 0x0c000000;
  abi.in_place = mpi.has_pointers ? 1 : -1, abi.status_ignore = !mpi.has_pointers;
  abi.status_source = mpi.has_pointers ? 0 : 2, abi.status_bytes = mpi.has_pointers ? 24 : 20;
  MPI(Type_get_envelope, abi.byte, &unused[0], &unused[1], &unused[2], &abi.named);
  may_be_on_device = find_symbol("cuInit", mpi.caller) || find_symbol("cudaMalloc", mpi.caller) || find_symbol("hipMalloc", mpi.caller);
  open_ballots();
  MPI(Comm_dup, mpi.world, &notes_comm);
}

static int finalize(const struct invocation *call) {
  int may_leave, are_all_here;
  struct comm *world = comm_of(mpi.world);
  if (!has_finalize_callback) report_unfinished();
  /* A rank with a collective too many votes once more than the others, so they vote until it has come. */
  do {
    world->collectives++;
    struct pending *pending = vote(call, world, &may_leave);
    world->collectives--;
    await_ballot(pending, call, 0);
    are_all_here = pending->other.votes == ledger.size;
    leave(pending, call);
  } while (!are_all_here);
  are_notes_unreliable |= has_finalize_callback;
  take_stray_notes();
  if (!has_finalize_callback) report_unreceived();
  end_rounds();
  notes_comm = 0;
  MPI(Type_free, &ballot_type), MPI(Op_free, &ballot_operation);
  return call_unlocked(call);
}

static void forget_type(word place) {
  word handle = place ? handle_at(place, 0) : 0;
  slot_of_type(handle)->handle = 0;
  for (struct pending *pending = all_pending.next; pending != &all_pending; pending = pending->next)
    if (pending->type == handle) pending->type = 0;
}

static int dispatch(const struct invocation *call) {
  const struct spec *spec = call->spec;
  int is_window_call = spec->shape == USES_WINDOW || spec->shape == UNLOCKS || spec->shape == FLUSHES || spec == &spec_win_fence || spec == &spec_win_free;
  if (is_window_call) check_epoch(call);
  if (spec == &spec_win_create) check_buffer(call, 0, call->arguments[0], call->arguments[1], datatype_of(abi.byte));
  switch (spec->shape) {
  case BLOCKS:
  case PEEKS:
    if (spec->kind == COLLECTIVE) return collective(call);
    return spec->peer ? exchange(call) : probe(call);
  case EXCHANGES:
    return exchange(call);
  case STARTS:
  case PREPARES:
    return spec->kind == COLLECTIVE ? collective(call) : start_message(call);
  case ACTIVATES:
    return activate_requests(call);
  case AWAITS_ALL:
  case AWAITS_ANY:
  case AWAITS_SOME:
    return complete_requests(call);
  case FREES_REQUEST:
    return free_request(call);
  case SPOILS_COUNTS:
    if (spec == &spec_cancel) return cancel_request(call);
    are_notes_unreliable = 1;
    break;
  case CHANGES_TYPE:
    forget_type(call->arguments[0]);
    break;
  case TAKES_PROBED:
    compare_probed(call);
    break;
  case ASKS_STATUS:
    return ask_status(call);
  case SETS_ATTRIBUTE:
    has_finalize_callback |= handle_of(call->arguments[0]) == mpi.self && is_users_code(call->site->address);
    break;
  case FINALIZES:
    return finalize(call);
  }
  return call_unlocked(call);
}

static NOT_INLINED int call_checked(const struct wrapper *wrapper, const struct spec *spec, const word *arguments, void *site) {
  int error;
  if (notes_comm) {
    lock_checks();
    if (unresolved) resolve_receives();
    error = dispatch(&(struct invocation){wrapper, spec, arguments, site_at(site)});
    unlock_checks();
  } else {
    error = call_real(wrapper, arguments);
  }
  /* The variables of Fortran's main program last to its end, so what they hold then is no leak. */
  if (spec->shape == FINALIZES && fortran_origin.frame) report_leaks();
  return error;
}
