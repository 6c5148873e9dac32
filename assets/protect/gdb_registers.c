/* Preloaded into every rank's gdb, so that it can write a thread's vector registers on any x86-64 processor.

   The kernel takes the XSAVE area only whole. A gdb that is older than the processor (before 14, with AMX)
   offers just the start of it and is refused, so it can neither call a function nor restore the registers
   afterwards. Here the rest is filled in with what the thread has. */
#include "ptrace_wrapper.h"

#include <elf.h>
#include <sys/uio.h>

static char area[1 << 16];

static long on_ptrace(enum __ptrace_request request, pid_t thread, void *address, void *data) {
  struct iovec *offered = data, whole = {area, sizeof area};
  if (request == PTRACE_SETREGSET && address == (void *)NT_X86_XSTATE &&
      next_ptrace(PTRACE_GETREGSET, thread, address, &whole) == 0 && offered->iov_len < whole.iov_len) {
    __builtin_memcpy(area, offered->iov_base, offered->iov_len);
    data = &whole;
  }
  return next_ptrace(request, thread, address, data);
}
