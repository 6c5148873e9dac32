// Correct: one member of the second group is late.
// ranks: 4
// recorded: straggler 3
// unrecorded: straggler 3
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    MPI_Comm half, both;
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &half);
    if (rank == 3) sleep(LINGER);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank < 2 ? 2 : 0, 5, &both);
    MPI_Finalize();
}
