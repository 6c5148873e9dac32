// Ranks 0 and 1 send synchronously to each other, while ranks 2 and 3 keep exchanging messages.
// ranks: 4
// recorded: deadlock 0-1
// unrecorded: deadlock 0-1
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, value = 0;
    start(&argc, &argv, &rank, &size);
    if (rank < 2) {
        MPI_Ssend(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        for (int step = 0; step < LINGER * 1000; step++) {
            MPI_Sendrecv_replace(&value, 1, MPI_INT, 5 - rank, 0, 5 - rank, 0, MPI_COMM_WORLD,
                                 MPI_STATUS_IGNORE);
            usleep(1000);
        }
    }
    MPI_Finalize();
}
