/* relax RANK STEP [STEPS]: from that step on, that rank computes slightly otherwise. Rank 3 is slow, and rank 0 goes wrong later. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, odd_rank = atoi(argv[1]), odd_step = atoi(argv[2]);
  double u[3][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}, {9, 10, 11, 0.1}};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < (argc > 3 ? atoi(argv[3]) : 10); step++) {
    if (rank == 3) usleep(150000);
    u[1][2] += rank + (rank == odd_rank && step >= odd_step) * 1e-9 + (rank == 0 && odd_rank == 3 && step >= 8) * 1e-9;
    u[0][0] = odd_rank == 9 && rank == 1 && step == 4 ? 0.0 / (step - 4) : 1; /* @traced */
  }
  MPI_Finalize();
}
