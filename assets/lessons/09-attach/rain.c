/* Each day, two stations report their rain to rank 0. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Status status;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(world, &rank);
  for (int day = 1; day <= 2; day++) {
    int rain = rank * day, total = 0;
    if (rank == 0) {
      for (int from = 1; from <= 2; from++) {
        MPI_Recv(&rain, 1, MPI_INT, from, day, world,
                 &status);
        total += rain;
      }
      printf("day %d: %d mm\n", day, total);
      fflush(stdout);
    } else {
      MPI_Send(&rain, 1, MPI_INT, 0, 1, world);
    }
  }
  MPI_Barrier(world);
  MPI_Finalize();
  return 0;
}
