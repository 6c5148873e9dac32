/* Hangs under inlined, recursive and tail calls; rank 1 inside a signal handler, rank 2 in a second thread. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int rank;
volatile int depth;

__attribute__((noinline)) void meet(void) {
  MPI_Barrier(MPI_COMM_WORLD); /* a tail call at -O2 */
}

static inline __attribute__((always_inline)) void inlined(void) {
  meet();
  depth++;
}

__attribute__((noinline)) void recurse(int left) {
  char aligned[64 + left] __attribute__((aligned(64)));
  aligned[0] = depth;
  if (left) recurse(left - 1); else inlined();
  depth += aligned[depth];
}

static void on_signal(int signal) {
  for (;;) pause();
}

static void *listener(void *unused) {
  MPI_Recv(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return unused;
}

int main(int argc, char **argv) {
  int provided;
  pthread_t thread;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  signal(SIGUSR2, on_signal);
  printf("started\n");
  fflush(stdout);
  if (rank == 1) raise(SIGUSR2);
  if (rank == 2) pthread_create(&thread, NULL, listener, NULL), pthread_join(thread, NULL);
  recurse(rank + 2);
  MPI_Finalize();
  return 0;
}
