/* Heat spreads along a rod that the ranks share, and one rank takes a path of its own. For scripts/picture. */
#include <mpi.h>
#include <stdio.h>

#define CELLS 8
#define LIMIT 20.0

static double relax(double *u) {
  double hottest = 0;
  for (int i = 1; i <= CELLS; i++) {
    u[i] = (u[i - 1] + 2 * u[i] + u[i + 1]) / 4;
    if (u[i] > hottest)
      hottest = u[i];
  }
  return hottest;
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int left = (rank + size - 1) % size, right = (rank + 1) % size;
  double u[CELLS + 2] = {[CELLS / 2] = rank == 2 ? 100 : 1};

  for (int step = 0; step < 5; step++) {
    double hottest = relax(u);
    if (hottest > LIMIT)
      printf("step %d: %.1f is too hot\n", step, hottest);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Sendrecv(&u[CELLS], 1, MPI_DOUBLE, right, 0, &u[0], 1, MPI_DOUBLE,
                 left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&u[1], 1, MPI_DOUBLE, left, 1, &u[CELLS + 1], 1, MPI_DOUBLE,
                 right, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
  return 0;
}
