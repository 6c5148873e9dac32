// Rank 0 waits for rank 2, which sleeps. The outer variable of the same name holds rank 1, which
// waits for rank 0.
// ranks: 3
// recorded: straggler 2
// unrecorded: straggler 2
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, value = 0;
    start(&argc, &argv, &rank, &size);
    int peer = rank == 0 ? 1 : 0;
    if (rank == 0) {
        for (int peer = size - 1; peer > 1; peer--)
            MPI_Recv(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
    } else if (rank == 1) {
        MPI_Recv(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        sleep(LINGER);
        MPI_Send(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
