// Correct: the threads of rank 0 take long turns in a critical section.
// ranks: 2
// recorded: straggler 0
// unrecorded: straggler 0
// always says: is asleep
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start_threads(&argc, &argv, &rank, &size, MPI_THREAD_FUNNELED);
#pragma omp parallel num_threads(3)
#pragma omp critical
    if (rank == 0) sleep(LINGER / 3);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
