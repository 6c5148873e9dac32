// Rank 1 takes a maximum where the others sum, while rank 3 is slow.
// ranks: 4
// recorded: straggler 3
// unrecorded: straggler 3
// when recorded, says: rank 1 gives MPI_MAX, and ranks 0,2 give MPI_SUM
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    if (rank == 3) sleep(LINGER);
    MPI_Allreduce(MPI_IN_PLACE, &size, 1, MPI_INT, rank == 1 ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
}
