/* Rank 2 waits for a message while the others wait in a barrier. With an argument, rank 0 sends
   the message once a file of that name exists. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static int receive(int from) {
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, from, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @recv */
  return value; /* @received */
}

int main(int argc, char **argv) {
  int rank, value = 42;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  printf("started\n");
  fflush(stdout);
  if (rank == 0 && argc > 1) {
    while (access(argv[1], F_OK) != 0) usleep(20000); /* @sleep */
    MPI_Send(&value, 1, MPI_INT, 2, 7, MPI_COMM_WORLD);
  }
  if (rank == 2)
    value = receive(0); /* @call */
  MPI_Barrier(MPI_COMM_WORLD); /* @barrier */
  printf("finished %d\n", value); /* @after */
  fflush(stdout);
  MPI_Finalize();
  return 0;
}
