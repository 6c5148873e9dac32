/* For a library that is preloaded into gdb: its calls of ptrace go to `on_ptrace`, which the library defines. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/ptrace.h>
#include <sys/types.h>

#define EXPORTED __attribute__((visibility("default")))
/* Before glibc 2.34 this is in libdl, which gdb loads, and a wrapper script's tools may not. */
#pragma weak dlsym

static long on_ptrace(enum __ptrace_request request, pid_t thread, void *address, void *data);
static long (*next_ptrace)(enum __ptrace_request request, pid_t thread, void *address, void *data);

EXPORTED long ptrace(enum __ptrace_request request, ...) {
  va_list arguments;
  va_start(arguments, request);
  pid_t thread = va_arg(arguments, pid_t);
  void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
  va_end(arguments);
  if (!next_ptrace) next_ptrace = dlsym(RTLD_NEXT, "ptrace");
  return on_ptrace(request, thread, address, data);
}
