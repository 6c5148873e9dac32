/* MPI with OpenMP. */
#include <mpi.h>
#include <omp.h>

int main(int argc, char **argv) {
  int parts[3], level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
#pragma omp parallel num_threads(3)
  {
    int me = omp_get_thread_num();
    do {
      parts[me] = me; /* @first */
      parts[me] *= 2; /* @second */
    } while (argc > 1);
  }
  MPI_Barrier(MPI_COMM_WORLD); /* @after */
  return MPI_Finalize();
}
