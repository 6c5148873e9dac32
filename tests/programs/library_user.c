/* With -DLIBRARY, a library that calls MPI. Without, a program that hangs in it. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#ifdef LIBRARY
static void agree(int *value) { MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); }
void SolveSystem(int *value) { agree(value); }
#else
void SolveSystem(int *value);

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  puts("started"), fflush(stdout);
  if (rank == 2) sleep(1000);
  SolveSystem(&rank); /* @solve */
  return MPI_Finalize();
}
#endif
