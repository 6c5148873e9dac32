// Rank 3 is late for a reduction. Ranks that have done their part are already in the next
// collective, while the root is not.
// ranks: 4
// recorded: straggler 3
// unrecorded: straggler 3
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, total = 0;
    start(&argc, &argv, &rank, &size);
    if (rank == 3)
        sleep(LINGER);
    MPI_Reduce(&rank, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
