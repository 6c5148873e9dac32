/* A flame heats a rod. Each rank has N cells of it. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#define N 8

/* u[0] and u[N + 1] copy the neighbours' edge cells. */
static void swap_halo(double *u, int rank) {
  int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  int right = rank < 3 ? rank + 1 : MPI_PROC_NULL;
  MPI_Sendrecv(&u[1], 1, MPI_DOUBLE, left, 0,
               &u[N + 1], 1, MPI_DOUBLE, right, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(&u[N], 1, MPI_DOUBLE, right, 0,
               &u[0], 1, MPI_DOUBLE, left, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
  double u[N + 2] = {0}, fresh[N + 2], sum = 0;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 7; step++) {
    swap_halo(u, rank);
    for (int i = 1; i <= N; i++) {
      double x = rank * N + i - 20;
      double heat = x == 0 ? 1 : sin(x) / x;
      fresh[i] = (u[i - 1] + u[i] + u[i + 1]) / 3 + heat;
    }
    for (int i = 1; i <= N; i++)
      u[i] = fresh[i];
  }
  for (int i = 1; i <= N; i++)
    sum += u[i];
  printf("rank %d holds %.2f\n", rank, sum);
  MPI_Finalize();
  return 0;
}
