// Rank 0 polls without end for a message from rank 1, which waits for one from rank 0.
// ranks: 2
// recorded: deadlock 0-1
// unrecorded: straggler 0
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, value = 0, flag = 0;
    start(&argc, &argv, &rank, &size);
    if (rank == 0) {
        MPI_Request request;
        MPI_Irecv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
        while (!flag)
            MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Finalize();
}
