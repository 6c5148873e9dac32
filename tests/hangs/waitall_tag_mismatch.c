// Both ranks send with tag 1 and wait for a message with tag 2.
// ranks: 2
// recorded: deadlock 0-1
// unrecorded: deadlock 0-1
// when recorded, says: but with tag 1, not 2
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, value = 0;
    start(&argc, &argv, &rank, &size);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 2, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
    MPI_Finalize();
}
