/* Preloaded into every gdb. Before it lets go of a rank's new child, gdb steps that by one instruction, for the
   sake of kernels before 2.6.33. The trap of that step resets and unblocks the child's SIGTRAP, and kills the child
   if gdb dies just then. So the step is left out, and gdb is told that it is done. */
#include "ptrace_wrapper.h"

#include <signal.h>
#include <sys/wait.h>

/* gdb turns off the events of no other process. */
static pid_t child, unstepped;

static long on_ptrace(enum __ptrace_request request, pid_t thread, void *address, void *data) {
  if (request == PTRACE_SINGLESTEP && thread == child) {
    unstepped = child;
    return 0;
  }
  child = request == PTRACE_SETOPTIONS && !data ? thread : 0;
  return next_ptrace(request, thread, address, data);
}

EXPORTED pid_t waitpid(pid_t pid, int *status, int options) {
  static pid_t (*next_waitpid)(pid_t, int *, int);
  if (unstepped && pid == unstepped) {
    *status = W_STOPCODE(SIGTRAP);
    unstepped = 0;
    return pid;
  }
  if (!next_waitpid) next_waitpid = dlsym(RTLD_NEXT, "waitpid");
  return next_waitpid(pid, status, options);
}
