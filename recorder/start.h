/* What every process does that the recorder is loaded into: the program, and its wrappers before it. */

static int is_traced(void) {
  char status[1024] = {0};
  int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  int is_read = read(file, status, sizeof status - 1) > 0;
  close(file);
  return !is_read || !strstr(status, "TracerPid:\t0\n");
}

/* The agent says so by the sticky bit of the file that this library was loaded from. */
static int is_awaited(void) {
  Dl_info own;
  struct stat file;
  return dladdr((void *)is_awaited, &own) && syscall(SYS_newfstatat, AT_FDCWD, own.dli_fname, &file, 0) == 0 &&
         file.st_mode & S_ISVTX && !is_traced();
}

/* The agent cannot trace a wrapper that is set-user-id, so behind one it finds the program by this name. */
static void await_debugger(void) {
  char name[16];
  if (!is_awaited()) return;
  prctl(PR_GET_NAME, name);
  prctl(PR_SET_NAME, "pdbg-awaited");
  for (int tries = 0; tries < 30000 && is_awaited(); tries++) usleep(10000);
  prctl(PR_SET_NAME, name);
}

/* Python, and MPI itself, close the descriptors of their children, which can then open only this one's. */
static void share_with_children(void) {
  static const char self[] = "/proc/self/fd/";
  const char *preloaded = getenv("LD_PRELOAD"), *own = preloaded ? strstr(preloaded, self) : 0;
  char changed[4096];
  if (own && snprintf(changed, sizeof changed, "%.*s/proc/%d/fd/%s", (int)(own - preloaded), preloaded, getpid(),
                      own + strlen(self)) < (int)sizeof changed)
    setenv("LD_PRELOAD", changed, 1);
}

#ifdef HAS_DUMPS
static void start_dumps(void);
#else
#define start_dumps()
#endif
#ifdef HAS_CHECKS
static void start_checks(void);
#else
#define start_checks()
#endif

__attribute__((constructor)) static void start(void) {
  /* Yama forgets this at each fork, and a wrapper may have forked. */
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (!dlsym) return;
  if (!dlsym(RTLD_NEXT, "PMPI_Init") && !dlsym(RTLD_DEFAULT, "Py_Initialize")) return;
  share_with_children();
  await_debugger();
  start_dumps();
  start_checks();
}
