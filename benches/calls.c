/* Under `pdbg exec`: the nanoseconds of one MPI call that finds nothing to wait for, and the
   microseconds of one step of a halo exchange, each without the recorder and with it. Short rounds
   of the two take turns, so that the machine's noise falls on both. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 128, ROUNDS = 1001 };
static double grid[2][SIDE + 2][SIDE];
static int rank, size;
static MPI_Status statuses[4];

static struct way {
  __typeof__(MPI_Irecv) *irecv;
  __typeof__(MPI_Isend) *isend;
  __typeof__(MPI_Waitall) *waitall;
} ways[2], *mpi;

static void calls(int step) {
  int in, out = step;
  MPI_Request requests[2];
  mpi->irecv(&in, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[0]);
  mpi->isend(&out, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[1]);
  mpi->waitall(2, requests, statuses);
}

static void halo(int step) {
  double (*old)[SIDE] = grid[step % 2], (*new)[SIDE] = grid[1 - step % 2];
  int up = (rank + size - 1) % size, down = (rank + 1) % size;
  MPI_Request requests[4];
  mpi->irecv(old[0], SIDE, MPI_DOUBLE, up, 0, MPI_COMM_WORLD, &requests[0]);
  mpi->irecv(old[SIDE + 1], SIDE, MPI_DOUBLE, down, 1, MPI_COMM_WORLD, &requests[1]);
  mpi->isend(old[SIDE], SIDE, MPI_DOUBLE, down, 0, MPI_COMM_WORLD, &requests[2]);
  mpi->isend(old[1], SIDE, MPI_DOUBLE, up, 1, MPI_COMM_WORLD, &requests[3]);
  mpi->waitall(4, requests, statuses);
  for (int i = 1; i <= SIDE; i++)
    for (int j = 1; j < SIDE - 1; j++) new[i][j] = (old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]) / 4;
}

static int rising(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

/* Prints the median time without the recorder, and the median of what it adds to the round before. */
static void compare(void (*work)(int), int steps, double unit) {
  static double times[2][ROUNDS];
  for (int round = 0; round < 2 * ROUNDS; round++) {
    mpi = &ways[round % 2];
    double start = MPI_Wtime();
    for (int step = 0; step < steps; step++) work(step);
    times[round % 2][round / 2] = (MPI_Wtime() - start) / steps / unit - (round % 2 ? times[0][round / 2] : 0);
  }
  for (int way = 0; way < 2; way++) {
    qsort(times[way], ROUNDS, sizeof(double), rising);
    if (rank == 0) printf("%f ", times[way][ROUNDS / 2]);
  }
}

int main(int argc, char **argv) {
  Dl_info info;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  dladdr(dlsym(RTLD_DEFAULT, "PMPI_Wtime"), &info);
  void *real = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  ways[0] = (struct way){dlsym(real, "MPI_Irecv"), dlsym(real, "MPI_Isend"), dlsym(real, "MPI_Waitall")};
  ways[1] = (struct way){MPI_Irecv, MPI_Isend, MPI_Waitall};
  if (ways[0].irecv == ways[1].irecv) MPI_Abort(MPI_COMM_WORLD, 1); /* the recorder is not there */
  compare(calls, 1000, 3e-9);
  compare(halo, 40, 1e-6);
  MPI_Finalize();
  return 0;
}
