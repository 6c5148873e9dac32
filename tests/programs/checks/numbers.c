/* Makes a NaN or an infinity in the way that its argument names, in rank 2. With `late` it waits for the file `go`. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

double harmless(int times);

static double weight(double mass, double volume) {
  return mass / volume; /* @divide */
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  puts("started"), fflush(stdout);
  double size = rank != 2, huge = 1e308, missing = NAN, sum = harmless(1000000), cells[64];
  MPI_Allreduce(MPI_IN_PLACE, &huge, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (missing < size) abort();
  while (!strcmp(argv[1], "late") && access("go", F_OK)) usleep(1000);
  if (!strcmp(argv[1], "log")) sum += log(size); /* @log */
  if (!strcmp(argv[1], "integer")) sum += argc / (rank - 2);
  if (!strcmp(argv[1], "threads")) {
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < 64; i++) cells[i] = (float)3e38 * (float)(rank == 2 && i == 63 ? argc : 1); /* @overflow */
  }
  sum += weight(size, size);
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  printf("sum is %s\n", isnan(sum) ? "NaN" : "a number");
  MPI_Finalize();
}
