/* A correct program whose one reduction is long. The leaves finish early and wait in the barrier. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  enum { COUNT = 1 << 24 };
  double *mine = calloc(COUNT, sizeof *mine), *sum = calloc(COUNT, sizeof *sum);
  MPI_Init(&argc, &argv);
  puts("started");
  fflush(stdout);
  for (;;) {
    MPI_Reduce(mine, sum, COUNT, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}
