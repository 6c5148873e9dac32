/* Rank 1 fails in the way that the argument names, while the others wait for it. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct cell { int owner; double mass; };
static int steps = 7;
static const char *how;

static int is(const char *way) { return !strcmp(how, way); }

static void write_checkpoint(int signal) {
  puts("checkpoint"), fflush(stdout);
  _exit(42);
}

static int recurse(int depth) { return depth < 0 ? 0 : recurse(depth + 1) + 1; } /* @overflow */

static void fail(struct cell *cell, int *nowhere) {
  if (is("segv") || is("handled")) *nowhere = cell->owner; /* @segv */
  if (is("abort")) abort();                                /* @abort */
  if (is("mpi-abort")) MPI_Abort(MPI_COMM_WORLD, 5);       /* @mpi-abort */
  if (is("mpi-error")) MPI_Send(cell, 1, MPI_INT, 99, 0, MPI_COMM_WORLD); /* @mpi-error */
  if (is("exit")) exit(6);                                 /* @exit */
  if (is("stop")) exit(0);                                 /* @stop */
  if (is("killed")) raise(SIGKILL);
  if (is("overflow")) recurse(0);
  if (is("hang")) MPI_Recv(cell, 1, MPI_INT, 0, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @hang */
}

int main(int argc, char **argv) {
  int rank, sum;
  how = argv[1];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  struct cell cell = {rank, rank + 0.5};
  double *field = malloc(100 * sizeof *field);
  for (int i = 0; i < 100; i++) field[i] = rank * 100 + i;
  if (argc > 2) signal(SIGTERM, write_checkpoint);
  if (is("handled")) signal(SIGSEGV, write_checkpoint);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) puts("waiting"), fflush(stdout);
  if (rank == 1) sleep(1), fail(&cell, NULL);
  do {
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* @wait */
    usleep(20000);
  } while (is("slow") && steps++);
  MPI_Finalize();
  free(field);
}
