/* Two ranks exchange a short array, then a long one. */
#include <mpi.h>
#include <stdio.h>

#define LONG 1000000
static int out[LONG], in[LONG];

static void exchange(int rank, int count) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Status status;
  int peer = 1 - rank;
  MPI_Send(out, count, MPI_INT, peer, 0, world);
  MPI_Recv(in, count, MPI_INT, peer, 0, world, &status);
  printf("rank %d got %d numbers from rank %d\n", rank,
         count, in[count - 1]);
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < LONG; i++)
    out[i] = rank;
  exchange(rank, 10);
  exchange(rank, LONG);
  MPI_Finalize();
  return 0;
}
