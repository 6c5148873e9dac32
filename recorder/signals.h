/* Stands before the program's own handlers of some signals. To the program, its actions are as it has set them. */

#define NEXT(name, type) ({ static void *next; if (!next) next = dlsym(RTLD_NEXT, #name); (type)next; })

static struct sigaction programs_actions[NSIG];
static char is_caught[NSIG];

#ifdef HAS_CHECKS
static int is_guard_fault(int signal, siginfo_t *info, void *context);
#else
#define is_guard_fault(signal, info, context) 0
#endif
static void before_action(int signal, siginfo_t *info, int is_default);
static void after_handler(void);

static int real_sigaction(int signal, const struct sigaction *action, struct sigaction *earlier) {
  return NEXT(sigaction, __typeof__(&sigaction))(signal, action, earlier);
}

static void on_signal(int signal, siginfo_t *info, void *context) {
  struct sigaction action = programs_actions[signal];
  int is_default = action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN, earlier_error = errno;
  if (is_guard_fault(signal, info, context)) return;
  before_action(signal, info, is_default);
  errno = earlier_error;
  if (is_default) {
    /* A fault comes again by itself. */
    real_sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, 0);
    if (info->si_code <= 0 || signal == SIGTERM) syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), signal, info);
    return;
  }
  if (action.sa_flags & SA_RESETHAND) programs_actions[signal].sa_handler = SIG_DFL;
  action.sa_sigaction(signal, info, context);
  after_handler();
}

/* Follows the program's action for it. */
static int install(int signal) {
  struct sigaction own = programs_actions[signal];
  if (own.sa_handler == SIG_IGN && signal != SIGSEGV) return real_sigaction(signal, &own, 0);
  own.sa_flags = (own.sa_flags & ~SA_RESETHAND) | SA_SIGINFO | (own.sa_handler == SIG_DFL ? SA_RESTART : 0) | (signal == SIGSEGV ? SA_ONSTACK : 0);
  own.sa_sigaction = on_signal;
  return real_sigaction(signal, &own, 0);
}

static void catch_signal(int signal) {
  if (is_caught[signal] || real_sigaction(signal, 0, &programs_actions[signal])) return;
  is_caught[signal] = 1;
  install(signal);
}

static int is_ours(int signal) { return signal > 0 && signal < NSIG && is_caught[signal]; }

EXPORTED int sigaction(int signal, const struct sigaction *action, struct sigaction *earlier) {
  if (!is_ours(signal)) return real_sigaction(signal, action, earlier);
  struct sigaction before = programs_actions[signal];
  if (action) programs_actions[signal] = *action;
  if (earlier) *earlier = before;
  return action ? install(signal) : 0;
}

/* The C library's own do not go through `sigaction`. A program in strict ISO C calls the second. */
#define SIGNAL(name, flags) \
  EXPORTED sighandler_t name(int signal, sighandler_t handler) { \
    struct sigaction earlier; \
    if (!is_ours(signal)) return NEXT(name, sighandler_t(*)(int, sighandler_t))(signal, handler); \
    return sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &earlier) ? SIG_ERR : earlier.sa_handler; \
  }
SIGNAL(signal, SA_RESTART)
SIGNAL(__sysv_signal, SA_RESETHAND | SA_NODEFER)
