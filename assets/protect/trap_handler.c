/* The SIGTRAP handler that the agent copies into an attached rank while that has a gdb. For x86-64.

   While gdb lives it takes every trap first, so this never runs. If gdb is killed, its breakpoints,
   single steps and watchpoints stay behind, and each would end the rank. The handler undoes them as
   they are met. It is copied without a loader, so it uses no library and needs no relocation. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "breakpoint_log.h"

enum { PAGE = 4096, SINGLE_STEP_FLAG = 0x100, REMEMBERED = 1024 };
enum { ADVICE_DONT_NEED = 4, ADVICE_WIPE_ON_FORK = 18, ADVICE_KEEP_ON_FORK = 19 };

/* The kernel's struct sigaction. The agent fills these in. */
struct action {
  uint64_t handler, flags, restorer, mask;
};
struct action pdbg_own_action, pdbg_earlier_action, pdbg_queried_action;

/* The agent's PatchSpace. Its first word points to the byte that turns the tests of conditions on. */
volatile char *pdbg_patch_space[3];

struct breakpoint_log pdbg_breakpoint_log;

static char locked;
static unsigned char copy[PAGE];
/* Several threads can be on their way here from one breakpoint. */
static uintptr_t removed[REMEMBERED];
static unsigned removed_count;

static long call(long number, long a, long b, long c, long d) {
  register long r10 __asm__("r10") = d;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10) : "rcx", "r11", "memory");
  return number;
}

static unsigned char byte_at(uintptr_t address) { return *(volatile unsigned char *)address; }

static void write_code(uintptr_t address, const void *bytes, long count) {
  long memory = call(SYS_open, (long)"/proc/self/mem", O_WRONLY | O_CLOEXEC, 0, 0);
  call(SYS_pwrite64, memory, (long)bytes, count, address);
  call(SYS_close, memory, 0, 0, 0);
}

static void restore_from_log(uintptr_t address) {
  for (unsigned i = 0; i < LOGGED; i++) {
    const unsigned char *before = (void *)&pdbg_breakpoint_log.entries[i].word;
    int is_same = pdbg_breakpoint_log.entries[i].address == address;
    for (unsigned at = 0; is_same && at < 8; at++) {
      unsigned char now = byte_at((address & -8) + at);
      is_same = now == before[at] || now == INT3 || before[at] == INT3;
    }
    if (is_same) return write_code(address, before + address % 8, 1);
  }
}

/* For a breakpoint that has dropped out of the log, or a gdb that ignores LD_PRELOAD. Dropping the private copy of a
   page brings back the file's bytes. The rest is then written again, since libraries such as UCX patch code too. */
static void restore_from_file(uintptr_t address) {
  uintptr_t page = address & -(uintptr_t)PAGE;
  /* Only memory without a file behind it takes this advice. */
  if (call(SYS_madvise, page, PAGE, ADVICE_WIPE_ON_FORK, 0) == 0) {
    call(SYS_madvise, page, PAGE, ADVICE_KEEP_ON_FORK, 0);
    return;
  }
  for (unsigned i = 0; i < PAGE; i++) copy[i] = byte_at(page + i);
  call(SYS_munlock, page, PAGE, 0, 0);
  call(SYS_madvise, page, PAGE, ADVICE_DONT_NEED, 0);
  copy[address - page] = byte_at(address);
  write_code(page, copy, PAGE);
}

/* Whether a breakpoint was at this address, and is now gone. */
static int remove_breakpoint(uintptr_t address) {
  if (byte_at(address) != INT3) {
    for (unsigned i = 0; i < REMEMBERED; i++)
      if (removed[i] == address) return 1;
    return 0;
  }
  restore_from_log(address);
  if (byte_at(address) == INT3) restore_from_file(address);
  if (byte_at(address) == INT3) return 0;
  removed[removed_count++ % REMEMBERED] = address;
  return 1;
}

/* Whether gdb left the trap. A hit leaves the thread one byte further, unless gdb had put it back. */
static int undo_hit(greg_t *instruction) {
  while (__atomic_test_and_set(&locked, __ATOMIC_ACQUIRE)) call(SYS_sched_yield, 0, 0, 0, 0);
  int is_past = remove_breakpoint(*instruction - 1);
  int was_gdbs = is_past || byte_at(*instruction - 1) != INT3 || remove_breakpoint(*instruction);
  __atomic_clear(&locked, __ATOMIC_RELEASE);
  *instruction -= is_past;
  return was_gdbs;
}

void pdbg_on_trap(int signal, siginfo_t *info, ucontext_t *context) {
  greg_t *registers = context->uc_mcontext.gregs;
  if (info->si_code == SI_KERNEL ? undo_hit(&registers[REG_RIP]) : info->si_code > 0) {
    registers[REG_EFL] &= ~SINGLE_STEP_FLAG;
    if (pdbg_patch_space[0]) *pdbg_patch_space[0] = 0;
    return;
  }
  /* The program's own SIGTRAP goes where it went before. */
  call(SYS_rt_sigaction, signal, (long)&pdbg_earlier_action, 0, sizeof(uint64_t));
  call(SYS_rt_tgsigqueueinfo, call(SYS_getpid, 0, 0, 0, 0), call(SYS_gettid, 0, 0, 0, 0), signal, (long)info);
}

/* `catch fpe` has cleared these masks of MXCSR in every thread. The agent takes this handler out again. */
uint64_t pdbg_float_masks;
struct action pdbg_earlier_float_action;

void pdbg_on_float_trap(int signal, siginfo_t *info, ucontext_t *context) {
  unsigned *control = &context->uc_mcontext.fpregs->mxcsr;
  if (info->si_code >= FPE_FLTDIV && ~*control & pdbg_float_masks) {
    *control |= pdbg_float_masks;
    return;
  }
  call(SYS_rt_sigaction, signal, (long)&pdbg_earlier_float_action, 0, sizeof(uint64_t));
  if (info->si_code <= 0)
    call(SYS_rt_tgsigqueueinfo, call(SYS_getpid, 0, 0, 0, 0), call(SYS_gettid, 0, 0, 0, 0), signal, (long)info);
}

long pdbg_guard_floats(long masks) {
  struct action own = {(uint64_t)pdbg_on_float_trap, pdbg_own_action.flags, pdbg_own_action.restorer, pdbg_own_action.mask};
  call(SYS_rt_sigaction, SIGFPE, 0, (long)&pdbg_queried_action, sizeof(uint64_t));
  pdbg_float_masks |= masks;
  if (pdbg_queried_action.handler == own.handler) return 0;
  return call(SYS_rt_sigaction, SIGFPE, (long)&own, (long)&pdbg_earlier_float_action, sizeof(uint64_t));
}

/* The kernel drops the handler when a thread that blocks SIGTRAP meets a trap, even under gdb. */
long pdbg_reinstall(void) {
  return call(SYS_rt_sigaction, SIGTRAP, (long)&pdbg_own_action, 0, sizeof(uint64_t));
}

__asm__(".text\n.globl pdbg_return\npdbg_return: mov $15, %eax; syscall"); /* rt_sigreturn */
