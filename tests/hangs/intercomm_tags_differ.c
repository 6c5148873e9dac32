// The leaders of two groups meet under different tags.
// ranks: 4
// recorded: deadlock 0,2
// unrecorded: deadlock 0,2 | stalled
// when recorded, says: on tag 5 for rank 2
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    MPI_Comm half, both;
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &half);
    // Ranks 0 and 2 lead.
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank < 2 ? 2 : 0, rank < 2 ? 5 : 6, &both);
    MPI_Finalize();
}
