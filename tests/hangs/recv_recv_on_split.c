// The even and the odd ranks each have a communicator. In each, both members receive before they
// send.
// ranks: 4
// recorded: deadlock 0-3
// unrecorded: deadlock 0-3
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, member, value = 0;
    start(&argc, &argv, &rank, &size);
    MPI_Comm pair;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &pair);
    MPI_Comm_rank(pair, &member);
    MPI_Recv(&value, 1, MPI_INT, 1 - member, 0, pair, MPI_STATUS_IGNORE);
    MPI_Send(&value, 1, MPI_INT, 1 - member, 0, pair);
    MPI_Comm_free(&pair);
    MPI_Finalize();
}
