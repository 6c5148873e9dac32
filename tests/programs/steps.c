/* Rank 2 takes a branch of its own before a barrier. Tests find lines by their @marks. */
#include <mpi.h>
#include <stdio.h>

static int square(int x) {
  int result = x * x; /* @square */
  return result;
}

int main(int argc, char **argv) {
  int rank = -1, size = 0, sum = 0; /* @start */
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int mine = square(rank); /* @call */
  printf("rank %d of %d\n", rank, size); /* @print */
  if (rank == 2) /* @branch */
    mine += 100; /* @odd */
  MPI_Barrier(MPI_COMM_WORLD); /* @barrier */
  MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* @reduce */
  for (int i = 0; i < 1000; i++) /* @loop */
    sum += 0; /* @body */
  if (rank == 0) /* @report */
    fprintf(stderr, "sum %d\n", sum);
  MPI_Finalize();
  return 0;
}
