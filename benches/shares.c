/* For as many seconds as its argument says, rank 1 works four times as long as rank 0, and both then sleep. Prints what the ranks have
   timed themselves: their mean percentages of work, MPI and sleep, and that of their work in which they did not run. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static double lost;

static void work(double seconds) {
  for (double last = MPI_Wtime(), end = last + seconds; last < end;) {
    for (volatile int i = 0; i < 2000; i++) continue;
    double now = MPI_Wtime();
    if (now - last > 30e-6) lost += now - last;
    last = now;
  }
}

int main(int argc, char **argv) {
  int rank, goes_on = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double start = MPI_Wtime(), times[4] = {0};
  puts("started"), fflush(stdout);
  while (goes_on) {
    double begun = MPI_Wtime();
    work(rank ? 0.04 : 0.01);
    double worked = MPI_Wtime();
    goes_on = worked < start + atof(argv[1]);
    MPI_Allreduce(MPI_IN_PLACE, &goes_on, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    double waited = MPI_Wtime();
    usleep(10000);
    times[0] += worked - begun, times[1] += waited - worked, times[2] += MPI_Wtime() - waited;
  }
  times[3] = lost;
  MPI_Allreduce(MPI_IN_PLACE, times, 4, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  double all = (times[0] + times[1] + times[2]) / 100;
  if (rank == 0) printf("%f %f %f %f\n", times[0] / all, times[1] / all, times[2] / all, 100 * times[3] / times[0]);
  MPI_Finalize();
}
