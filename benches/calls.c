/* Prints the nanoseconds of one MPI call that finds nothing to wait for, and the microseconds of one
   step of a halo exchange. Each is the best of many short rounds, which keeps out the machine's noise. */
#include <mpi.h>
#include <stdio.h>

enum { SIDE = 128, ROUNDS = 200 };
static double grid[2][SIDE + 2][SIDE];
static int rank, size;

static void calls(int step) {
  int in, out = step;
  MPI_Request requests[2];
  MPI_Irecv(&in, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(&out, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void halo(int step) {
  double (*old)[SIDE] = grid[step % 2], (*new)[SIDE] = grid[1 - step % 2];
  int up = (rank + size - 1) % size, down = (rank + 1) % size;
  MPI_Request requests[4];
  MPI_Irecv(old[0], SIDE, MPI_DOUBLE, up, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(old[SIDE + 1], SIDE, MPI_DOUBLE, down, 1, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(old[SIDE], SIDE, MPI_DOUBLE, down, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(old[1], SIDE, MPI_DOUBLE, up, 1, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  for (int i = 1; i <= SIDE; i++)
    for (int j = 1; j < SIDE - 1; j++) new[i][j] = (old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]) / 4;
}

static double best(void (*work)(int), int steps) {
  double least = 1e9;
  for (int round = 0; round < ROUNDS; round++) {
    double start = MPI_Wtime();
    for (int step = 0; step < steps; step++) work(step);
    double each = (MPI_Wtime() - start) / steps;
    if (each < least) least = each;
  }
  return least;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  double call = best(calls, 2000) / 3, step = best(halo, 100);
  if (rank == 0) printf("%f %f\n", call * 1e9, step * 1e6);
  MPI_Finalize();
  return 0;
}
