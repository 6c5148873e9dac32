// Rank 0 waits for two messages. Rank 1 has sent its own and waits for rank 0 in a barrier; rank 2
// is late.
// ranks: 3
// recorded: straggler 2
// unrecorded: straggler 2
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, values[2];
    start(&argc, &argv, &rank, &size);
    if (rank == 0) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        for (int i = 0; i < 2; i++)
            MPI_Irecv(&values[i], 1, MPI_INT, i + 1, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Waitall(2, requests, statuses);
    } else {
        if (rank == 2)
            sleep(LINGER);
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
