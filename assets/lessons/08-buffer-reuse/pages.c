/* Rank 0 sends rank 1 a page of 1s, then a page of 2s. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#define N 1000000
static int page[N];

static void fill(int value) {
  for (int i = 0; i < N; i++)
    page[i] = value;
}

int main(int argc, char **argv) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Request request;
  MPI_Status status;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(world, &rank);
  if (rank == 0) {
    fill(1);
    MPI_Isend(page, N, MPI_INT, 1, 0, world, &request);
    fill(2);
    MPI_Barrier(world);
    MPI_Wait(&request, &status);
    MPI_Send(page, N, MPI_INT, 1, 0, world);
  } else {
    MPI_Barrier(world);
    sleep(1); /* rank 1 has other work first */
    for (int n = 1; n <= 2; n++) {
      MPI_Recv(page, N, MPI_INT, 0, 0, world, &status);
      printf("page %d ends in %d\n", n, page[N - 1]);
    }
  }
  MPI_Finalize();
  return 0;
}
