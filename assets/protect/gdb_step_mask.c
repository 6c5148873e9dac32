/* Preloaded into the gdb of an attached rank. A step ends in a SIGTRAP. If the thread blocks that, as inside
   `system` or `pthread_create`, the kernel unblocks it and drops the handler of trap_handler.c, so the rank would
   not survive gdb. Unblocking it before the step keeps the handler. */
#include "ptrace_wrapper.h"

#include <signal.h>
#include <stdint.h>

static long on_ptrace(enum __ptrace_request request, pid_t thread, void *address, void *data) {
  uint64_t blocked, trap = 1 << (SIGTRAP - 1);
  void *size = (void *)sizeof blocked;
  if (request == PTRACE_SINGLESTEP && next_ptrace(PTRACE_GETSIGMASK, thread, size, &blocked) == 0 && blocked & trap) {
    blocked &= ~trap;
    next_ptrace(PTRACE_SETSIGMASK, thread, size, &blocked);
  }
  return next_ptrace(request, thread, address, data);
}
