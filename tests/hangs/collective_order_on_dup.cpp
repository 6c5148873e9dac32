// All ranks call an allreduce on the world and a barrier on its duplicate, but rank 1 does so in
// the other order.
// ranks: 3
// recorded: deadlock 1
// unrecorded: deadlock 1
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, total = 0;
    start(&argc, &argv, &rank, &size);
    MPI_Comm library;
    MPI_Comm_dup(MPI_COMM_WORLD, &library);
    if (rank == 1)
        MPI_Barrier(library);
    MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank != 1)
        MPI_Barrier(library);
    MPI_Comm_free(&library);
    MPI_Finalize();
}
