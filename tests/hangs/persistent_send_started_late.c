// In a ring, every rank waits for its persistent receive before it starts its persistent send.
// ranks: 3
// recorded: deadlock 0-2
// unrecorded: deadlock 0-2
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, value = 0;
    start(&argc, &argv, &rank, &size);
    MPI_Request send, recv;
    MPI_Send_init(&rank, 1, MPI_INT, RIGHT_OF(rank, size), 0, MPI_COMM_WORLD, &send);
    MPI_Recv_init(&value, 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &recv);
    MPI_Start(&recv);
    MPI_Wait(&recv, MPI_STATUS_IGNORE);
    MPI_Start(&send);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Request_free(&send);
    MPI_Request_free(&recv);
    MPI_Finalize();
}
