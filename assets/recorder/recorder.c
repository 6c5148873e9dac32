/* The MPI call recorder: a preloaded library that keeps a rank's pending operations, and its counts
   of messages and collectives, in memory that pdbg's agent reads.

   It passes every call on with its arguments untouched, sends no message, and needs no mpi.h. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Before glibc 2.34 these are in libdl, which MPI loads, and a wrapper script's tools may not. */
#pragma weak dladdr
#pragma weak dlclose
#pragma weak dlopen
#pragma weak dlsym

#define EXPORTED __attribute__((visibility("default")))
#define APART __attribute__((noinline))
#define THREAD_LOCAL static __thread __attribute__((tls_model("initial-exec")))

#include "ledger.h"
#include "library.h"
#include "start.h"
#include "tables.h"

enum shape {
  PASSES, UPSETS, BLOCKS, EXCHANGES, STARTS, PREPARES, PEEKS, ACTIVATES, AWAITS_ALL, AWAITS_ANY, AWAITS_SOME,
  FREES_REQUEST, FREES_COMM, INITIALIZES, FINALIZES
};

/* After `kind` come positions of arguments. `out` is the new request, or an exchange's source. */
struct spec {
  const char *name;
  char shape, kind, peer, tag, comm, out, flag, made;
  char many;   /* its first arguments are a count and an array of requests */
  char copies; /* the communicator that it makes has its parent's members */
};

/* Bindings and MPI itself call the wrapped names too. Only the outermost call is recorded. */
THREAD_LOCAL int is_inside;
THREAD_LOCAL void *fortran_site;
THREAD_LOCAL word thread_id;

static char locked;
static struct operation *last_peek;

static void lock(void) {
  while (L.multiple && __atomic_test_and_set(&locked, __ATOMIC_ACQUIRE)) sched_yield();
}

static void unlock(void) { __atomic_clear(&locked, __ATOMIC_RELEASE); }

/* The agent stops here, to compare MPI's size with the launcher's. */
EXPORTED APART void pdbg_started(void) { __asm__ volatile("" ::: "memory"); }

static APART void start_recording(void *site) {
  enum { THREAD_MULTIPLE = 3 };
  int rank = 0, size = 0, level = 0;
  L.status = UNKNOWN_MPI;
  if (!recognise_mpi(site)) return;
  ASK(Comm_rank, mpi.world, (word)&rank);
  ASK(Comm_size, mpi.world, (word)&size);
  ASK(Query_thread, (word)&level);
  L.rank = rank, L.size = size, L.multiple = level == THREAD_MULTIPLE;
  L.comms[L.comms_used++] = (struct comm){.size = size, .peers = size, .name = "MPI_COMM_WORLD", .handle = mpi.world};
  struct comm self = survey(mpi.self);
  self.name = "MPI_COMM_SELF", self.handle = mpi.self;
  add_comm(self, -1);
  L.status = RECORDING;
}

static void note_awaited(struct operation *op, const struct call *call) {
  op->awaited = call->serial, op->awaited_by = call->name, op->awaited_at = call->site;
}

static struct operation *describe(const struct call *call, int kind, word handle, int peer, int tag) {
  struct comm *comm = find_comm(handle_of(handle));
  if (kind == COLLECTIVE) {
    tag = 0, peer = comm && comm->peers == comm->size ? peer : ANY;
    if (comm) comm->history[++comm->collectives % HISTORY] = (struct collective){call->name, call->site, peer};
  } else if (peer == mpi.proc_null) {
    kind = NOTHING;
  } else if (peer == mpi.any_source) {
    peer = ANY;
  }
  struct operation *op = new_operation();
  if (!op) return 0;
  op->kind = kind, op->name = call->name, op->site = call->site, op->comm = comm ? comm->id : -1;
  op->peer = peer, op->tag = tag, op->number = kind == COLLECTIVE && comm ? comm->collectives : 0;
  op->active = op->persistent = op->awaited = op->index = 0, op->next_awaited = 0;
  return op;
}

/* The operations that a call starts or waits for, linked by `next_awaited`. */
static struct operation *before(const struct spec *spec, const word *a, struct call *call) {
  struct operation *ops = 0, *op;
  switch (spec->shape) {
  case UPSETS:
    L.unsure = 1;
    break;
  case FREES_COMM: {
    struct comm *comm = a[0] ? find_comm(handle_at(a[0], 0)) : 0;
    if (comm && spec->kind == COLLECTIVE && (ops = describe(call, COLLECTIVE, comm->handle, ANY, 0)))
      activate(ops), note_awaited(ops, call);
    if (comm) comm->handle = 0;
    break;
  }
  case EXCHANGES:
    if ((ops = describe(call, RECEIVE, a[+spec->comm], a[+spec->out], a[spec->out + 1]))) activate(ops), note_awaited(ops, call);
    else call->strangers++;
    /* fall through */
  case BLOCKS: case STARTS: case PREPARES: case PEEKS: {
    int peer = spec->kind == COLLECTIVE && !spec->peer ? ANY : a[+spec->peer];
    op = describe(call, spec->shape == PEEKS ? PROBE : spec->kind, a[+spec->comm], peer, a[+spec->tag]);
    if (!op) return call->strangers++, ops;
    if (spec->shape == PREPARES) op->persistent = 1;
    else activate(op);
    if (spec->shape != STARTS && spec->shape != PREPARES) note_awaited(op, call);
    op->next_awaited = ops, ops = op;
    break;
  }
  case ACTIVATES: case AWAITS_ALL: case AWAITS_ANY: case AWAITS_SOME: case FREES_REQUEST:
    for (int i = 0, count = spec->many ? a[0] : 1; i < count && a[+spec->many]; i++) {
      word request = handle_at(a[+spec->many], i);
      if (is_spent(request)) continue;
      if (!(op = find_request(request))) call->strangers++;
      else if (spec->shape == ACTIVATES) op->site = call->site, activate(op);
      else if (spec->shape == FREES_REQUEST) drop_operation(op);
      else if (op->active && op->awaited != call->serial) note_awaited(op, call), op->index = i, op->next_awaited = ops, ops = op;
    }
  }
  return ops;
}

static int is_complete(const struct spec *spec, const word *a, const struct operation *op) {
  if (spec->shape == AWAITS_ANY) return *(int *)a[2] == op->index;
  for (int i = 0; spec->shape == AWAITS_SOME && i < *(int *)a[2]; i++)
    if (((int *)a[3])[i] == op->index) return 1;
  return spec->shape == AWAITS_ALL;
}

static void after(const struct spec *spec, const word *a, struct operation *ops, int failed) {
  int in_vain = !failed && spec->flag && !*(int *)a[+spec->flag];
  L.progress += !in_vain;
  L.unsure |= failed && spec->kind != COLLECTIVE;
  for (struct operation *op = ops, *next; op; op = next) {
    next = op->next_awaited;
    if (op->handle) {
      /* MPI clears the handle of a complete request, unless that is a persistent one. */
      if (!op->persistent && handle_at(a[+spec->many], op->index) != op->handle) drop_operation(op);
      else if (op->persistent && !failed && !in_vain && is_complete(spec, a, op)) op->active = 0;
    } else if (!failed && (spec->shape == STARTS || spec->shape == PREPARES) && !is_spent(handle_at(a[+spec->out], 0))) {
      add_request(op, handle_at(a[+spec->out], 0));
    } else if (spec->shape == PEEKS && in_vain) {
      drop_operation(last_peek);
      last_peek = op;
    } else {
      if (spec->shape == PEEKS && spec->kind == RECEIVE && op->kind == PROBE) op->kind = RECEIVE, activate(op);
      drop_operation(op);
    }
  }
}

static void note_comm(const struct spec *spec, const word *a, void *site) {
  word handle = handle_at(a[+spec->made], 0);
  if (handle == mpi.comm_null) return;
  lock();
  struct comm *parent = spec->kind == COLLECTIVE ? find_comm(handle_of(a[+spec->comm])) : 0;
  unlock();
  /* What MPI_Comm_idup returns may not be asked anything yet. */
  if (spec->copies && !parent) return;
  struct comm comm = spec->copies ? copy_of(parent) : survey(handle);
  comm.name = spec->name, comm.site = site, comm.handle = handle;
  lock();
  add_comm(comm, parent ? parent->id : -1);
  unlock();
}

static int record(const struct spec *spec, function *real, const word *a, void *site) {
  struct call spare_call, *call = L.calls;
  if (!thread_id) thread_id = syscall(SYS_gettid);
  lock();
  while (call < L.calls + CALLS && call->serial) call++;
  if (call == L.calls + CALLS) call = &spare_call;
  *call = (struct call){++L.serial, thread_id, spec->name, site, 0};
  struct operation *ops = before(spec, a, call);
  unlock();
  int result = real(ARGUMENTS(LISTED));
  lock();
  after(spec, a, ops, result != 0);
  call->serial = 0;
  unlock();
  if (spec->made && !result) note_comm(spec, a, site);
  if (spec->shape == FINALIZES) L.status = FINALIZED;
  return result;
}

struct wrapper {
  const char *symbol;
  function *real;
};

/* `spec` is null for a Fortran binding, which only notes where it was called. */
static int pass_on(struct wrapper *wrapper, const struct spec *spec, const word *a, void *caller) {
  if (!wrapper->real) wrapper->real = (function *)find(wrapper->symbol, caller);
  if (!wrapper->real && mpi.caller) wrapper->real = (function *)find(wrapper->symbol, mpi.caller);
  /* Only a program that probes for a call that its MPI lacks gets here. */
  if (!wrapper->real) return -1;
  if (is_inside || (!spec && fortran_site)) return wrapper->real(ARGUMENTS(LISTED));
  int result;
  if (!spec) {
    fortran_site = caller;
    result = wrapper->real(ARGUMENTS(LISTED));
    fortran_site = 0;
    return result;
  }
  is_inside = 1;
  if (L.status == RECORDING) {
    result = record(spec, wrapper->real, a, fortran_site ? fortran_site : caller);
  } else {
    result = wrapper->real(ARGUMENTS(LISTED));
    if (spec->shape == INITIALIZES && !result) start_recording(caller), pdbg_started();
  }
  is_inside = 0;
  return result;
}

static APART int pass_on_shared(struct wrapper *wrapper, const struct spec *spec, const word *a, void *caller) {
  return pass_on(wrapper, spec, a, caller);
}

static int is_frequent(const struct spec *spec) {
  return spec && (spec->shape == AWAITS_ALL || (spec->shape != PREPARES && (spec->kind == SEND || spec->kind == RECEIVE)));
}

/* The calls of an inner loop get a copy of the code each, cut down to their spec: it costs a third less. */
#define WRAPPER(symbol, spec) \
  EXPORTED __attribute__((flatten)) int symbol(ARGUMENTS(DECLARED)) { \
    static struct wrapper wrapper = {#symbol, 0}; \
    word a[] = {ARGUMENTS(NAMED)}; \
    if (is_frequent(spec)) return pass_on(&wrapper, spec, a, __builtin_return_address(0)); \
    return pass_on_shared(&wrapper, spec, a, __builtin_return_address(0)); \
  }
/* Open MPI's Fortran bindings call the PMPI_ names, and MPICH's call either. */
#define PLAIN(Name, lower, ...) \
  static const struct spec spec_##lower = {.name = "MPI_" #Name, __VA_ARGS__}; \
  WRAPPER(MPI_##Name, &spec_##lower) WRAPPER(PMPI_##Name, &spec_##lower) \
  WRAPPER(mpi_##lower##_, 0) WRAPPER(mpi_##lower##_f08_, 0)
#define COUNTED(Name, lower, ...) \
  PLAIN(Name, lower, __VA_ARGS__) \
  WRAPPER(MPI_##Name##_c, &spec_##lower) WRAPPER(PMPI_##Name##_c, &spec_##lower) WRAPPER(mpi_##lower##_f08ts_, 0)

#include "calls.h"
