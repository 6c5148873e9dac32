// Ranks 0 and 2 wait in the fence that ends a one-sided epoch, for which rank 1 is late.
// ranks: 3
// recorded: straggler 1
// unrecorded: straggler 1
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, *cell;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Win_allocate(4 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
    MPI_Win_fence(0, window);
    announce(&rank, &size);
    if (rank == 1)
        sleep(LINGER);
    MPI_Put(&rank, 1, MPI_INT, RIGHT_OF(rank, size), 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_Finalize();
}
