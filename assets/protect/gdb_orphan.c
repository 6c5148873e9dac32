/* Preloaded into the gdb of an attached rank, so that it cannot hold the rank for good when its agent has died.

   gdb ends with its input, but looks at that only between commands. It may also wait for ever for a SIGSTOP
   of its own, which a SIGCONT took back. A rank that runs is left alone, since it may be inside `call`. */
#include "ptrace_wrapper.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Before glibc 2.34 these are in libraries that gdb loads, and a wrapper script's tools may not. */
#pragma weak pthread_create
#pragma weak pthread_sigmask

enum { PATIENCE_SECONDS = 10 };

static char stat_path[32];

static int rank_is_held(void) {
  char text[128] = {0};
  int file = open(stat_path, O_RDONLY | O_CLOEXEC);
  const char *name_end = read(file, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
  close(file);
  return !name_end || name_end[2] == 't';
}

static void *end_after_input(void *unused) {
  struct pollfd hang_up = {.fd = STDIN_FILENO};
  while (poll(&hang_up, 1, -1) < 1) continue;
  do sleep(PATIENCE_SECONDS);
  while (!rank_is_held());
  kill(getpid(), SIGKILL);
  return unused;
}

static void watch_input(pid_t rank) {
  sigset_t all, earlier;
  pthread_t thread;
  snprintf(stat_path, sizeof stat_path, "/proc/%d/stat", rank);
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &earlier);
  pthread_create(&thread, NULL, end_after_input, NULL);
  pthread_sigmask(SIG_SETMASK, &earlier, NULL);
}

static long on_ptrace(enum __ptrace_request request, pid_t thread, void *address, void *data) {
  if (request == PTRACE_ATTACH && !stat_path[0]) watch_input(thread);
  return next_ptrace(request, thread, address, data);
}
