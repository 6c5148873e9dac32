/* Ranks 0 and 1 wait for each other. Rank 2 keeps sending to itself until the file "join" exists, and then waits for rank 0. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, value = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  puts("started");
  fflush(stdout);
  for (; rank == 2 && access("join", F_OK) != 0; usleep(1000))
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Recv(&value, 1, MPI_INT, rank == 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
