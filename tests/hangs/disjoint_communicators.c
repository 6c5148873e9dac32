// Ranks 0 and 2 are in different collectives, but on disjoint communicators. Each waits for a
// partner that sleeps.
// ranks: 4
// recorded: straggler 1,3
// unrecorded: straggler 1,3
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, total;
    MPI_Comm half;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &half);
    announce(&rank, &size);
    if (rank % 2 == 1)
        sleep(LINGER);
    if (rank < 2)
        MPI_Barrier(half);
    else
        MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, half);
    MPI_Comm_free(&half);
    MPI_Finalize();
}
