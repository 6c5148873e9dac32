// The last rank skips an allreduce and goes on to the barrier.
// ranks: 4
// recorded: deadlock 3
// unrecorded: deadlock 3
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, total = 0;
    start(&argc, &argv, &rank, &size);
    if (rank < size - 1)
        MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
