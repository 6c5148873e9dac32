/* Preloaded into every gdb. At its first attach, gdb tries ptrace out on a child that stops itself.
   If gdb is killed just then, that child would stay stopped for ever. */
#include "ptrace_wrapper.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static pid_t gdb;

__attribute__((constructor)) static void start(void) { gdb = getpid(); }

static long on_ptrace(enum __ptrace_request request, pid_t thread, void *address, void *data) {
  if (request == PTRACE_TRACEME && getpid() != gdb) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != gdb) _exit(1);
  }
  return next_ptrace(request, thread, address, data);
}
