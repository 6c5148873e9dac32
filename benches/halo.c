/* halo STEPS: the seconds that the halo exchange of calls.c takes, with its grids on the heap. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 128 };

int main(int argc, char **argv) {
  int rank, size, steps = atoi(argv[1]);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int up = (rank + size - 1) % size, down = (rank + 1) % size;
  double (*grids[2])[SIDE] = {calloc(SIDE + 2, sizeof **grids), calloc(SIDE + 2, sizeof **grids)}, start = 0;
  for (int step = -10; step < steps; step++) {
    double (*old)[SIDE] = grids[step & 1], (*new)[SIDE] = grids[~step & 1];
    MPI_Request requests[4];
    MPI_Status statuses[4];
    if (step == 0) start = MPI_Wtime();
    MPI_Irecv(old[0], SIDE, MPI_DOUBLE, up, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(old[SIDE + 1], SIDE, MPI_DOUBLE, down, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(old[SIDE], SIDE, MPI_DOUBLE, down, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(old[1], SIDE, MPI_DOUBLE, up, 1, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, statuses);
    for (int i = 1; i <= SIDE; i++)
      for (int j = 1; j < SIDE - 1; j++) new[i][j] = (old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]) / 4;
  }
  if (rank == 0) printf("%f\n", MPI_Wtime() - start);
  free(grids[0]), free(grids[1]);
  MPI_Finalize();
}
