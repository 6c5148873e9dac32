/* Preloaded into every gdb. At its first attach, gdb tries ptrace out on a child that stops itself.
   If gdb is killed just then, that child would stay stopped for ever. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <unistd.h>

/* Before glibc 2.34 it is in a library that gdb loads, and a wrapper script's tools may not. */
#pragma weak dlsym

static pid_t gdb;

__attribute__((constructor)) static void start(void) { gdb = getpid(); }

__attribute__((visibility("default"))) long ptrace(enum __ptrace_request request, ...) {
  static long (*next)(enum __ptrace_request, pid_t, void *, void *);
  va_list arguments;
  va_start(arguments, request);
  pid_t thread = va_arg(arguments, pid_t);
  void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
  va_end(arguments);
  if (!next) next = dlsym(RTLD_NEXT, "ptrace");
  if (request == PTRACE_TRACEME && getpid() != gdb) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != gdb) _exit(1);
  }
  return next(request, thread, address, data);
}
