// Each rank takes the other for the root of a broadcast.
// ranks: 2
// recorded: deadlock 0-1
// unrecorded: deadlock 0-1 | stalled
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, value = 0;
    start(&argc, &argv, &rank, &size);
    int root = 1 - rank;
    MPI_Bcast(&value, 1, MPI_INT, root, MPI_COMM_WORLD);
    MPI_Finalize();
}
