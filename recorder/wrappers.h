/* Takes a call from the program to the real MPI, and records it on the way.

   Bindings and MPI itself call the wrapped names too. Only a thread's outermost call is recorded. */

struct wrapper {
  const char *symbol;
  function *real;
};

/* Where a wrapper was called: the return address, and the stack pointer before the call. */
struct origin {
  void *site;
  char *frame;
};

THREAD_LOCAL word thread_id;
/* Of the outermost C call and Fortran binding that the thread is in. */
THREAD_LOCAL char *outer_frame;
THREAD_LOCAL struct origin fortran_origin;
THREAD_LOCAL struct call *current_call;

static NOT_INLINED void abandon_calls(void) {
  if (current_call) {
    lock();
    after_abandoned_call(current_call);
    unlock();
  }
  current_call = 0;
  outer_frame = fortran_origin.frame = 0;
}

/* The C++ runtime calls this for each wrapper that an exception passes. A cleanup attribute would do
   the same, but needs libgcc_s at load time. */
__attribute__((used)) static int on_exception(int version, int actions) {
  enum { CLEANUP_PHASE = 2, CONTINUE_UNWIND = 8 };
  if (actions & CLEANUP_PHASE) abandon_calls();
  return CONTINUE_UNWIND;
}

static int call_real(const struct wrapper *wrapper, const word *arguments) {
  __asm__ volatile(".cfi_personality 0x1b, on_exception");
  return wrapper->real(EACH_ARGUMENT(FROM_ARRAY));
}

#ifdef HAS_CHECKS
static void start_mpi_checks(void);
static int call_checked(const struct wrapper *wrapper, const struct spec *spec, const word *arguments, void *site);
#else
#define start_mpi_checks()
#define call_checked(wrapper, spec, arguments, site) call_real(wrapper, arguments)
#endif

/* longjmp tells nobody. But a call from inside another lies below that one's wrapper on the stack. */
static int has_left(const char *outer, const char *frame) {
  enum { SMALLEST_WRAPPER_FRAME = 48 };
  return outer && frame > outer - SMALLEST_WRAPPER_FRAME;
}

/* The agent stops here, to compare MPI's size with the launcher's. */
EXPORTED NOT_INLINED void pdbg_started(void) { __asm__ volatile("" ::: "memory"); }

static NOT_INLINED void start_recording(void *site) {
  enum { THREAD_MULTIPLE = 3, ABI_THREAD_MULTIPLE = 4096 };
  int rank = 0, size = 0, level = 0;
  ledger.status = UNKNOWN_MPI;
  dl_iterate_phdr(clear_absent_calls, site);
  if (!recognise_mpi(site)) return;
  ASK(Comm_rank, mpi.world, (word)&rank);
  ASK(Comm_size, mpi.world, (word)&size);
  ASK(Query_thread, (word)&level);
  ledger.rank = rank;
  ledger.size = size;
  ledger.is_multiple = level == THREAD_MULTIPLE || level == ABI_THREAD_MULTIPLE;
  add_predefined_comms();
  ledger.last_begun = ledger.last_return = coarse_time();
  ledger.status = RECORDING;
}

static NOT_INLINED void note_new_comm(const struct spec *spec, const word *arguments, void *site) {
  word handle = handle_at(arguments[spec->made], 0);
  if (handle == mpi.comm_null) return;
  lock();
  struct comm *parent = spec->kind == COLLECTIVE ? find_comm(handle_of(arguments[spec->comm])) : 0;
  unlock();
  /* What MPI_Comm_idup returns may not be asked anything yet. */
  if (spec->copies_comm && !parent) return;
  struct comm comm = spec->copies_comm ? copy_comm(parent) : describe_comm(handle);
  comm.name = spec->name;
  comm.site = site;
  comm.handle = handle;
  lock();
  add_comm(comm, parent ? parent->id : UNKNOWN_COMM);
  unlock();
}

static int record(const struct wrapper *wrapper, const struct spec *spec, const word *arguments, struct origin origin) {
  void *site = fortran_origin.frame ? fortran_origin.site : origin.site;
  if (!thread_id) thread_id = syscall(SYS_gettid);
  if (spec->shape == JOINS_GROUPS || spec->shape == GATHERS_GROUP) open_meeting(spec, arguments, thread_id);
  lock();
  current_call = begin_call(spec->name, thread_id, site, origin.frame);
  if (current_call) before_call(current_call, spec, arguments);
  unlock();
  int error = call_checked(wrapper, spec, arguments, site);
  lock();
  if (current_call) after_call(current_call, spec, arguments, error != 0);
  current_call = 0;
  unlock();
  if (spec->made && !error) note_new_comm(spec, arguments, site);
  if (spec->shape == FINALIZES) ledger.status = FINALIZED;
  return error;
}

/* `spec` is null for a Fortran binding, which only notes where it was called. */
static int pass_on(struct wrapper *wrapper, const struct spec *spec, const word *arguments, struct origin origin) {
  if (!wrapper->real) wrapper->real = (function *)find_symbol(wrapper->symbol, origin.site);
  if (!wrapper->real && mpi.caller) wrapper->real = (function *)find_symbol(wrapper->symbol, mpi.caller);
  /* Only a program that probes for a call that its MPI lacks gets here. */
  if (!wrapper->real) return -1;
  if (has_left(outer_frame, origin.frame) || has_left(fortran_origin.frame, origin.frame)) abandon_calls();
  if (outer_frame || (!spec && fortran_origin.frame)) return call_real(wrapper, arguments);
  int error;
  if (!spec) {
    fortran_origin = origin;
    error = call_real(wrapper, arguments);
    fortran_origin.frame = 0;
    return error;
  }
  outer_frame = origin.frame;
  error = ledger.status == RECORDING ? record(wrapper, spec, arguments, origin) : call_real(wrapper, arguments);
  if (spec->shape == INITIALIZES && ledger.status != RECORDING && !error) {
    start_recording(origin.site);
    start_mpi_checks();
    pdbg_started();
  }
  outer_frame = 0;
  return error;
}

static NOT_INLINED int pass_on_shared(struct wrapper *wrapper, const struct spec *spec, const word *arguments,
                                      struct origin origin) {
  return pass_on(wrapper, spec, arguments, origin);
}

static int is_frequent(const struct spec *spec) {
#ifdef HAS_CHECKS
  return 0;
#endif
  if (!spec || spec->shape == PREPARES) return 0;
  return spec->shape == AWAITS_ALL || spec->kind == SEND || spec->kind == RECEIVE;
}

/* The calls of an inner loop get a copy of the code each, cut down to their spec: it costs a third less. */
#ifdef HAS_CHECKS
#define FLATTENED
#else
#define FLATTENED __attribute__((flatten))
#endif
#define WRAPPER(symbol, spec) \
  EXPORTED FLATTENED int symbol(EACH_ARGUMENT(AS_PARAMETER)) { \
    static struct wrapper wrapper = {#symbol, 0}; \
    word arguments[] = {EACH_ARGUMENT(BY_NAME)}; \
    struct origin origin = {__builtin_return_address(0), __builtin_dwarf_cfa()}; \
    if (is_frequent(spec)) return pass_on(&wrapper, spec, arguments, origin); \
    return pass_on_shared(&wrapper, spec, arguments, origin); \
  }

/* Open MPI's Fortran bindings call the PMPI_ names, and MPICH's call either. */
#define PLAIN(Name, lower, ...) \
  static const struct spec spec_##lower = {.name = "MPI_" #Name, __VA_ARGS__}; \
  WRAPPER(MPI_##Name, &spec_##lower) \
  WRAPPER(PMPI_##Name, &spec_##lower) \
  WRAPPER(mpi_##lower##_, 0) \
  WRAPPER(mpi_##lower##_f08_, 0)

#define COUNTED(Name, lower, ...) \
  PLAIN(Name, lower, __VA_ARGS__) \
  static const struct spec large_spec_##lower = {.name = "MPI_" #Name, .has_large_counts = 1, __VA_ARGS__}; \
  WRAPPER(MPI_##Name##_c, &large_spec_##lower) \
  WRAPPER(PMPI_##Name##_c, &large_spec_##lower) \
  WRAPPER(mpi_##lower##_f08ts_, 0)
