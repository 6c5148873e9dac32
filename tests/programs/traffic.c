/* Uses many kinds of MPI call, prints a checksum, and then leaves operations pending for ever. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int rank, size, index, count, indices[2], in[2], sum = 0, flag = 0;
  MPI_Comm reversed;
  MPI_Request requests[2];
  MPI_Status status;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed); /* @split */
  int next = (rank + 1) % size, before = (rank + size - 1) % size;
  MPI_Recv_init(&in[0], 1, MPI_INT, before, 1, MPI_COMM_WORLD, &requests[0]);
  MPI_Send_init(&sum, 1, MPI_INT, next, 1, MPI_COMM_WORLD, &requests[1]);
  for (int i = 0; i < 20; i++) {
    MPI_Startall(2, requests);
    MPI_Waitany(2, requests, &index, &status);
    MPI_Waitsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 100 + i, &in[1], 1, MPI_INT, before, 100 + i, MPI_COMM_WORLD, &status);
    sum = (sum * 3 + in[0] + in[1] + status.MPI_TAG) % 10007;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, reversed);
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
  MPI_Ibarrier(reversed, &requests[0]);
  while (!flag) MPI_Test(&requests[0], &flag, &status);
  if (rank == 0) printf("checksum %d\n", sum);
  if (argc == 1) return MPI_Finalize();
  if (rank == 0) MPI_Send(&sum, 1, MPI_INT, 1, 8, reversed); /* @send */
  MPI_Irecv(&in[0], 1, MPI_INT, size - 1, 9, reversed, &requests[0]); /* @post */
  MPI_Wait(&requests[0], &status);
  return 1;
}
