/* Even ranks join the red team, odd ranks the blue. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  const char *team = "none";
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int odd = rank % 2;
  if (odd)
    team = "blue";
  else
    team = "red";
  printf("rank %d is %s\n", rank, team);
  MPI_Finalize();
  return 0;
}
