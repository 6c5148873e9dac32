/* For other checkers: rank 1 writes past a block, or with an argument overflows an integer twice. */
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int rank, *cells = malloc(4 * sizeof *cells);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc > 1) {
    cells[0] = INT_MAX + rank; /* @first */
    cells[1] = INT_MIN - rank; /* @second */
  } else {
    cells[3 + rank] = 0; /* @past */
  }
  MPI_Barrier(MPI_COMM_WORLD);
  free(cells);
  MPI_Finalize();
  puts("done");
}
