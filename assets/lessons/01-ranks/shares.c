/* Four ranks add up 1 to 100, 25 numbers each. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  int rank = -1, sum = 0, total = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int first = 25 * rank + 1;
  int last = first + 23;
  for (int i = first; i <= last; i++)
    sum += i;
  MPI_Reduce(&sum, &total, 1, MPI_INT, MPI_SUM, 0,
             MPI_COMM_WORLD);
  if (rank == 0)
    printf("the total is %d\n", total);
  MPI_Finalize();
  return 0;
}
