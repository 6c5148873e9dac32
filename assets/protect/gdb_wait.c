/* Preloaded into the gdb of an attached rank, so that it can be killed at any instruction.

   A thread that hits a breakpoint stops one byte into an instruction, and gdb then puts it back. If gdb
   dies between the two, the thread's fate depends on whether gdb has collected the stop. If it has, the
   kernel drops the SIGTRAP and the thread runs on from the wrong byte. If not, the thread gets the
   SIGTRAP, and trap_handler.c puts it back. So a trap is at first only looked at, and is collected once
   gdb has written the thread's registers, or goes on to something else. */
#include "ptrace_wrapper.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t uncollected;

static void collect(void) {
  int earlier_error = errno;
  siginfo_t info;
  if (uncollected) waitid(P_PID, uncollected, &info, WSTOPPED | WNOHANG | __WALL);
  uncollected = 0, errno = earlier_error;
}

EXPORTED pid_t waitpid(pid_t pid, int *status, int options) {
  siginfo_t info = {0};
  collect();
  if ((pid == -1 || pid > 0) && waitid(pid > 0 ? P_PID : P_ALL, pid, &info, options | WEXITED | WNOWAIT) == 0) {
    if (!info.si_pid) return 0;
    pid = info.si_pid;
    if (status && info.si_code == CLD_TRAPPED && info.si_status == SIGTRAP) {
      *status = W_STOPCODE(SIGTRAP);
      return uncollected = pid;
    }
  } else if (errno == EINTR && (pid == -1 || pid > 0)) {
    return -1;
  }
  return syscall(SYS_wait4, pid, status, options, 0);
}

static long on_ptrace(enum __ptrace_request request, pid_t thread, void *address, void *data) {
  int resumes = request == PTRACE_CONT || request == PTRACE_SINGLESTEP || request == PTRACE_SYSCALL ||
                request == PTRACE_DETACH;
  /* Resuming replaces the stop, and the next one must not be taken for it. */
  if (thread == uncollected && resumes) collect();
  long result = next_ptrace(request, thread, address, data);
#ifdef __x86_64__
  if (thread == uncollected && request == PTRACE_SETREGS) collect();
#endif
  return result;
}
