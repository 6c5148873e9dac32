/* Two ranks swap their numbers. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Status status;
  int rank, got = -1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(world, &rank);
  if (rank == 0) {
    MPI_Send(&rank, 1, MPI_INT, 1, 0, world);
    MPI_Recv(&got, 1, MPI_INT, 1, 0, world, &status);
  } else {
    MPI_Recv(&got, 1, MPI_INT, 0, 0, world, &status);
    MPI_Send(&rank, 1, MPI_INT, 0, 0, world);
  }
  printf("rank %d got %d\n", rank, got);
  MPI_Finalize();
  return 0;
}
