/* Preloaded into the gdb of an attached rank. Before gdb inserts a breakpoint, what that replaces is logged in the rank.
   No file has those bytes if the code is a JIT's, the kernel's vdso, or pdbg's own test of a condition. */
#include "ptrace_wrapper.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "breakpoint_log.h"

/* gdb writes through /proc/PID/mem, or before version 12 by ptrace. Then `file` is -1. */
struct rank {
  int file;
  pid_t thread;
};

static int read_word(struct rank rank, uint64_t address, uint64_t *word) {
  return rank.file < 0 ? syscall(SYS_ptrace, PTRACE_PEEKDATA, rank.thread, address, word) == 0
                       : syscall(SYS_pread64, rank.file, word, sizeof *word, address) == sizeof *word;
}

static void write_word(struct rank rank, uint64_t *place, uint64_t word) {
  if (rank.file < 0) syscall(SYS_ptrace, PTRACE_POKEDATA, rank.thread, place, word);
  else syscall(SYS_pwrite64, rank.file, &word, sizeof word, place);
}

static void log_breakpoint(struct rank rank, uint64_t address, uint64_t word) {
  static struct logged_breakpoint logged[LOGGED];
  static unsigned count;
  for (unsigned i = 0; i < count && i < LOGGED; i++)
    if (logged[i].address == address && logged[i].word == word) return;
  const char *place = getenv("PDBG_BREAKPOINT_LOG");
  struct breakpoint_log *log = (void *)(place ? atol(place) : 0);
  uint64_t own_address;
  if (!log || !read_word(rank, (uint64_t)log, &own_address) || own_address != (uint64_t)log) return;
  unsigned slot = count++ % LOGGED;
  logged[slot] = (struct logged_breakpoint){address, word};
  write_word(rank, &log->entries[slot].word, word);
  write_word(rank, &log->entries[slot].address, address);
}

/* `bytes` are about to be written at `start`, within one aligned word. */
static void note_write(struct rank rank, uint64_t start, const unsigned char *bytes, unsigned count) {
  int earlier_error = errno;
  uint64_t word;
  for (uint64_t at = start; at < start + count; at++)
    if (bytes[at - start] == INT3 && read_word(rank, at & -8, &word) && (unsigned char)(word >> at % 8 * 8) != INT3)
      log_breakpoint(rank, at, word);
  errno = earlier_error;
}

EXPORTED ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t address) {
  static ssize_t (*next_pwrite)(int, const void *, size_t, off64_t);
  if (count == 1) note_write((struct rank){.file = file}, address, bytes, 1);
  if (!next_pwrite) next_pwrite = dlsym(RTLD_NEXT, "pwrite64");
  return next_pwrite(file, bytes, count, address);
}

static long on_ptrace(enum __ptrace_request request, pid_t thread, void *address, void *data) {
  if (request == PTRACE_POKETEXT || request == PTRACE_POKEDATA)
    note_write((struct rank){-1, thread}, (uint64_t)address, (unsigned char *)&data, sizeof data);
  return next_ptrace(request, thread, address, data);
}
