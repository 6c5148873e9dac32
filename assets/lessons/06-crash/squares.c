/* Each rank adds up a list of squares. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void fill(int *cells, int count) {
  for (int i = 0; i < count; i++)
    cells[i] = i * i;
}

int main(int argc, char **argv) {
  int *list = NULL;
  int rank, sum = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int length = rank + 1;
  if (length > 1)
    list = malloc(length * sizeof *list);
  fill(list, length);
  for (int i = 0; i < length; i++)
    sum += list[i];
  MPI_Barrier(MPI_COMM_WORLD);
  printf("rank %d has the sum %d\n", rank, sum);
  free(list);
  MPI_Finalize();
  return 0;
}
