/* Tells the node's dumper when this process is about to fail, and waits while that reads it.
   src/agent/dumper/notice.rs has the other side. */

enum notice_kind { STARTS_UP, GETS_SIGNAL, EXITS, ABORTS, MEETS_MPI_ERROR, ENDS };

struct notice {
  word kind, thread;
  word number; /* whether it is linked with MPI, a signal, or a status */
  word code, address, has_handler; /* of a signal */
};

static int dumper = -1;
static pid_t dumped_process;
/* The fatal signal whose handler this thread is in. A handler may also let the program go on. */
THREAD_LOCAL struct notice handled;

/* The answer is what to print. */
static NOT_INLINED void tell_dumper(struct notice notice, int seconds) {
  static char is_telling;
  char text[1024];
  struct pollfd answer = {dumper, POLLIN};
  if (dumper < 0 || syscall(SYS_getpid) != dumped_process) return;
  /* Only the first failure counts, and a second thread must not end the process under it. */
  if (seconds && __atomic_exchange_n(&is_telling, 1, __ATOMIC_ACQUIRE)) {
    for (int waits = 0; waits < 100 * seconds && __atomic_load_n(&dumper, __ATOMIC_ACQUIRE) >= 0; waits++) usleep(10000);
    return;
  }
  sigset_t all, earlier;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &earlier);
  notice.thread = syscall(SYS_gettid);
  if (send(dumper, &notice, sizeof notice, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 && seconds && TEMP_FAILURE_RETRY(poll(&answer, 1, 1000 * seconds)) > 0) {
    ssize_t length = recv(dumper, text, sizeof text, MSG_DONTWAIT);
    /* Nobody may be left to read it, and SIGPIPE would change the status. */
    if (length > 1 && write(2, text, length - 1) < 0) sigtimedwait(&(sigset_t){{1ul << (SIGPIPE - 1)}}, 0, &(struct timespec){0});
    /* MPICH's launcher drops what it has not read when the job is aborted. */
    for (int waits = 0, unread = 0; length > 1 && waits < 50 && ioctl(2, FIONREAD, &unread) == 0 && unread; waits++) usleep(10000);
  }
  if (seconds) __atomic_store_n(&dumper, -1, __ATOMIC_RELEASE);
  sigprocmask(SIG_SETMASK, &earlier, 0);
}

enum { LONGEST_WAIT = 60, LONGEST_WAIT_BEFORE_HANDLER = 8 };

static void before_action(int signal, siginfo_t *info, int is_default) {
  struct notice notice = {GETS_SIGNAL, 0, signal, info->si_code, (word)info->si_addr, !is_default};
  /* A handler that raises its signal again has lost the address. */
  if (info->si_code == SI_TKILL && handled.number == signal) notice = handled;
  /* `abort` ends the process without asking, if the handler returns. */
  if (is_default || signal == SIGTERM || signal == SIGABRT) tell_dumper(notice, is_default ? LONGEST_WAIT : LONGEST_WAIT_BEFORE_HANDLER);
  else handled = notice;
}

static void after_handler(void) { handled.has_handler = 0; }

static void on_end(int status, void *unused) {
  /* After MPI_Finalize, a status is the program's answer. Before it, even 0 leaves the other ranks waiting. */
  int has_failed = ledger.status == RECORDING || ((status & 0xff) && ledger.status != FINALIZED);
  struct notice notice = has_failed && handled.has_handler ? handled : (struct notice){has_failed ? EXITS : ENDS, 0, status & 0xff};
  tell_dumper(notice, has_failed ? LONGEST_WAIT : 0);
}

EXPORTED void _exit(int status) {
  on_end(status, 0);
  for (;;) syscall(SYS_exit_group, status);
}

#define BEFORE_ABORT(name, kind) \
  EXPORTED int name(word comm, word code) { \
    tell_dumper((struct notice){kind, 0, (int)code}, LONGEST_WAIT); \
    int (*real)(word, word) = find_symbol(#name, __builtin_return_address(0)); \
    return real ? real(comm, code) : -1; \
  }
BEFORE_ABORT(MPI_Abort, ABORTS)
BEFORE_ABORT(PMPI_Abort, ABORTS)
BEFORE_ABORT(ompi_mpi_abort, MEETS_MPI_ERROR)

/* gfortran's runtime prints its error, and exits. A dump has only what is in memory. */
EXPORTED char pdbg_fortran_error[512];

#define KEEP_FORTRAN_ERROR(name, ...) \
  va_list values; \
  va_start(values, format); \
  vsnprintf(pdbg_fortran_error, sizeof pdbg_fortran_error, format, values); \
  va_end(values); \
  ((__typeof__(&name))find_symbol(#name, __builtin_return_address(0)))(__VA_ARGS__)
EXPORTED void _gfortran_runtime_error(const char *format, ...) {
  KEEP_FORTRAN_ERROR(_gfortran_runtime_error, "%s", pdbg_fortran_error);
}
EXPORTED void _gfortran_runtime_error_at(const char *place, const char *format, ...) {
  KEEP_FORTRAN_ERROR(_gfortran_runtime_error_at, place, "%s", pdbg_fortran_error);
}

/* MPICH exports nothing of its way to a fatal error. But only then does it flush standard error. */
EXPORTED int fflush(FILE *stream) {
  static void *last_other;
  void *caller = __builtin_return_address(0);
  Dl_info info;
  if (stream == stderr && dumper >= 0 && ledger.status == RECORDING && !mpi.has_pointers && caller != last_other) {
    if (dladdr(caller, &info) && (strstr(info.dli_fname, "/libmpi.") || strstr(info.dli_fname, "/libmpich.")))
      tell_dumper((struct notice){MEETS_MPI_ERROR}, LONGEST_WAIT);
    else
      last_other = caller;
  }
  return NEXT(fflush, __typeof__(&fflush))(stream);
}

static void start_dumps(void) {
  enum { HANDLER_STACK_BYTES = 1 << 20, OUT_OF_THE_WAY = 239 };
  static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTERM};
  const char *name = getenv("PDBG_DUMP");
  struct sockaddr_un address = {AF_UNIX};
  struct ucred owner;
  if (!name || strlen(name) >= sizeof address.sun_path) return;
  /* A name that starts with a zero is no file, and anybody may have taken it. */
  memcpy(address.sun_path + 1, name, strlen(name));
  int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (connect(link, &address, offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name)) == 0 &&
      getsockopt(link, SOL_SOCKET, SO_PEERCRED, &owner, &(socklen_t){sizeof owner}) == 0 && owner.uid == getuid())
    dumper = fcntl(link, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
  close(link);
  if (dumper < 0) return;
  dumped_process = getpid();
  tell_dumper((struct notice){STARTS_UP, 0, dlsym(RTLD_NEXT, "PMPI_Init") != 0}, 0);
  /* For a stack that overflows. */
  stack_t stack = {allocate(HANDLER_STACK_BYTES), 0, HANDLER_STACK_BYTES}, earlier;
  if (stack.ss_sp && sigaltstack(0, &earlier) == 0 && earlier.ss_flags & SS_DISABLE) sigaltstack(&stack, 0);
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) catch_signal(signals[i]);
  on_exit(on_end, 0);
}
