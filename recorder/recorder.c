/* The MPI call recorder: a preloaded library that keeps a rank's pending operations, and its counts
   of messages and collectives, in memory that pdbg's agent reads.

   It passes every call on with its arguments untouched, sends no message, and needs no mpi.h. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Before glibc 2.34 these are in libdl, which MPI loads, and a wrapper script's tools may not. */
#pragma weak dladdr
#pragma weak dlclose
#pragma weak dlopen
#pragma weak dlsym

#define EXPORTED __attribute__((visibility("default")))
#define NOT_INLINED __attribute__((noinline))
#define THREAD_LOCAL static __thread __attribute__((tls_model("initial-exec")))

/* One unit, so that the wrappers of frequent calls can have everything inlined. Each uses those before it. */
#include "layout.h"
#include "library.h"
#include "absent_calls.h"
#include "start.h"
#include "tables.h"
#include "channels.h"
#include "operations.h"
#include "communicators.h"
#include "windows.h"
#include "call_spec.h"
#include "meetings.h"
#include "calls.h"
#include "wrappers.h"
#include "call_list.h"
