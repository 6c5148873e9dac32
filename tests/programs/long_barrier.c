/* Rank 1 waits so long in a barrier that pdbg watches for the call's return, which is the start of the next line. */
#include <mpi.h>
#include <unistd.h>

volatile long result;

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) sleep(2); // @sleep
  MPI_Barrier(MPI_COMM_WORLD);
  result = 3 * rank; // @after
  MPI_Finalize();
}
