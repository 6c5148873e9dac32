// A thread of rank 1 leaves with the lock, and waits at the region's end for the one that wants it.
// ranks: 2
// recorded: deadlock 1
// unrecorded: deadlock 1
// always says: for an OpenMP lock
#include "common.h"
#include <omp.h>

static omp_lock_t tally;

int main(int argc, char **argv) {
    int rank, size;
    start_threads(&argc, &argv, &rank, &size, MPI_THREAD_FUNNELED);
    omp_init_lock(&tally);
#pragma omp parallel num_threads(2)
    {
        omp_set_lock(&tally);
        if (rank != 1) omp_unset_lock(&tally);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
