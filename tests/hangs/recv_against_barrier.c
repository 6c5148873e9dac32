// Rank 2 waits for a message that rank 0 never sends. The others wait for it in a barrier.
// ranks: 4
// recorded: deadlock 2
// unrecorded: deadlock 2
#include "common.h"

#define HALO_TAG 7

int main(int argc, char **argv) {
    int rank, size, value = 0;
    start(&argc, &argv, &rank, &size);
    if (rank == 2)
        MPI_Recv(&value, 1, MPI_INT, 0, HALO_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
