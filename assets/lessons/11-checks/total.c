#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  /* The last rank takes two cells more. */
  int count = rank == size - 1 ? 6 : 4;
  float *cells = malloc(4 * sizeof *cells);
  float own = 0, total = 0;
  for (int i = 0; i < count; i++)
    cells[i] = 1;
  for (int i = 0; i < count; i++)
    own += cells[i];

  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Reduce(&own, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("the total is %g\n", total);
  free(cells);
  MPI_Finalize();
  return 0;
}
