/* Preloaded into every rank's gdb, so that it can write a thread's vector registers on any x86-64 processor.

   The kernel takes the XSAVE area only whole. A gdb that is older than the processor (before 14, with AMX)
   offers just the start of it and is refused, so it can neither call a function nor restore the registers
   afterwards. Here the rest is filled in with what the thread has. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <stdarg.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/uio.h>

/* Before glibc 2.34 this is in libdl, which gdb loads, and a wrapper script's tools may not. */
#pragma weak dlsym

static char area[1 << 16];

__attribute__((visibility("default"))) long ptrace(enum __ptrace_request request, ...) {
  static long (*next)(enum __ptrace_request, pid_t, void *, void *);
  va_list arguments;
  va_start(arguments, request);
  pid_t thread = va_arg(arguments, pid_t);
  void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
  va_end(arguments);
  if (!next) next = dlsym(RTLD_NEXT, "ptrace");
  struct iovec *offered = data, whole = {area, sizeof area};
  if (request == PTRACE_SETREGSET && address == (void *)NT_X86_XSTATE &&
      next(PTRACE_GETREGSET, thread, address, &whole) == 0 && offered->iov_len < whole.iov_len) {
    __builtin_memcpy(area, offered->iov_base, offered->iov_len);
    data = &whole;
  }
  return next(request, thread, address, data);
}
