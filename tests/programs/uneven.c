/* Loops for ever in the way that the argument names. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* By the clock, so that other work on the machine changes no share. */
static void relax(double seconds) {
  for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;)
    for (volatile int i = 0; i < 20000; i++) continue; /* @work */
}

static void *spin(void *unused) {
  for (;;) continue;
}

int main(int argc, char **argv) {
  int rank;
  cpu_set_t cores;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int is_uneven = !strcmp(argv[1], "uneven"), has_threads = !strcmp(argv[1], "threads");
  if (has_threads || !strcmp(argv[1], "bound")) {
    CPU_ZERO(&cores);
    CPU_SET(0, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
  }
  if (has_threads) pthread_create(&(pthread_t){0}, NULL, spin, NULL);
  puts("started"), fflush(stdout);
  for (;;) {
    relax(is_uneven && rank == 1 ? 0.2 : 0.05);
    if (!strcmp(argv[1], "even")) usleep(150000);
    if (!strcmp(argv[1], "even") && rank == 1) memset(malloc(1 << 20), 1, 1 << 20);
    MPI_Allreduce(MPI_IN_PLACE, &argc, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD); /* @wait */
  }
}
