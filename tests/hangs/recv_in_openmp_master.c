// On both ranks the OpenMP master receives before it sends, while the other thread waits for it.
// ranks: 2
// recorded: deadlock 0-1
// unrecorded: deadlock 0-1
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, provided, value = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    announce(&rank, &size);
#pragma omp parallel num_threads(2)
    {
#pragma omp master
        {
            MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        }
#pragma omp barrier
    }
    MPI_Finalize();
}
