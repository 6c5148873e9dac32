// Rank 2 reduces no values where the others reduce four.
// ranks: 4
// recorded: deadlock 2
// unrecorded: deadlock 2 | stalled 2
// when recorded, says: rank 2 gives 0 elements of MPI_DOUBLE, and ranks 0-1,3 give 4 elements of MPI_DOUBLE
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    double sums[4] = {0};
    MPI_Allreduce(MPI_IN_PLACE, sums, rank == 2 ? 0 : 4, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Recv(sums, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
