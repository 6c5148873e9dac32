/* Passes numbers round a ring until a file of the given name exists, and checks every one.
   It keeps a timer, signals and children busy meanwhile. Any harm changes what it prints last. */
#define _GNU_SOURCE
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t alarms;
static void on_alarm(int signal) { alarms++; }

static long mix(long value) {
  return (value * 31 + 7) % 1000003; /* @mix */
}

/* Code that no file holds: the vdso, and what a JIT makes. */
static time_t (*kernels_code)(time_t *) = time;
static long (*made_code)(long), (*writable_code)(long);
static void *copy_of_mix(int access) {
  char *page = memcpy(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), mix, 256);
  mprotect(page, 4096, PROT_READ | PROT_EXEC | access);
  __builtin___clear_cache(page, page + 256);
  return page;
}

static int other_work_fails(void) {
  sigset_t usr1;
  int got = 0, status = 0;
  sigemptyset(&usr1);
  sigaddset(&usr1, SIGUSR1);
  kill(getpid(), SIGUSR1);
  sigwait(&usr1, &got); /* @sigwait */
  pid_t child = fork();
  if (child == 0) _exit(mix(0));
  waitpid(child, &status, 0);
  int shell = system("exit 3"), fails = got != SIGUSR1 || status != 7 << 8 || shell != 3 << 8;
  if (fails) printf("harmed: signal %d, child %d with status %#x, shell %#x, %m\n", got, child, status, shell);
  return fails;
}

int main(int argc, char **argv) {
  sigset_t usr1;
  sigemptyset(&usr1);
  sigaddset(&usr1, SIGUSR1);
  sigprocmask(SIG_BLOCK, &usr1, NULL);
  /* A path that is not UTF-8. */
  mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE, memfd_create("caf\xe9", 0), 0);
  made_code = copy_of_mix(0), writable_code = copy_of_mix(PROT_WRITE);
  int rank, size, done = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL);
  printf("started\n");
  fflush(stdout);
  long checksum = 1000 + rank, total = 0, left = (rank + size - 1) % size;
  for (long round = 0; !done || round < 20; round++) {
    long sent = mix(round + rank), got = 0; /* @round */
    MPI_Sendrecv(&sent, 1, MPI_LONG, (rank + 1) % size, 0, &got, 1, MPI_LONG, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    checksum += got - mix(round + left) + made_code(round) - writable_code(round);
    if (round % 16 == 0) checksum += other_work_fails();
    kernels_code(NULL);
    usleep(5000);
    done = alarms && access(argv[1], F_OK) == 0;
    MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  }
  MPI_Reduce(&checksum, &total, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD); /* @end */
  if (rank == 0) printf("checksum %ld\n", total);
  fflush(stdout);
  MPI_Finalize();
  return 0;
}
