/* Preloaded into gdb by gdb_deaths.py. Once the file $DEATH_ORDER exists, gdb gets SIGKILL just before or after
   one of the calls by which it changes its rank. A kill at a random time hardly ever falls between two of them.
   The file says among how many calls to choose, and whether only those count that resume a thread. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

/* <sys/ptrace.h> would declare `ptrace` with other parameters. */
enum { POKE_TEXT = 4, POKE_DATA, POKE_USER, CONTINUE, SINGLE_STEP = 9, SET_REGISTERS = 13, DETACH = 17 };

static void pass(const char *side, int request) {
  static int is_ordered, only_resumes;
  static unsigned left;
  int earlier_error = errno;
  FILE *order = is_ordered ? NULL : fopen(getenv("DEATH_ORDER"), "re");
  if (order) {
    unsigned calls;
    is_ordered = fscanf(order, "%u %d", &calls, &only_resumes) == 2 && getrandom(&left, sizeof left, 0) > 0;
    if (is_ordered) left %= calls;
    fclose(order);
  }
  errno = earlier_error;
  if (!is_ordered || (only_resumes && request != CONTINUE && request != SINGLE_STEP) || left-- > 0) return;
  FILE *log = fopen(getenv("DEATH_LOG"), "ae");
  fprintf(log, "%s ptrace request %d\n", side, request);
  fclose(log);
  kill(getpid(), SIGKILL);
}

long ptrace(int request, pid_t thread, void *address, void *data) {
  long (*next)(int, pid_t, void *, void *) = dlsym(RTLD_NEXT, "ptrace");
  int changes = (request >= POKE_TEXT && request <= SINGLE_STEP) || request == SET_REGISTERS || request == DETACH;
  if (changes) pass("before", request);
  long result = next(request, thread, address, data);
  if (changes) pass("after", request);
  return result;
}

/* Newer gdbs write to /proc/PID/mem. */
ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t address) {
  ssize_t (*next)(int, const void *, size_t, off64_t) = dlsym(RTLD_NEXT, "pwrite64");
  pass("before", POKE_DATA);
  ssize_t result = next(file, bytes, count, address);
  pass("after", POKE_DATA);
  return result;
}
