// Rank 0 waits for rank 1, which sleeps. The method that named the peer would now name rank 2,
// which waits for rank 0.
// ranks: 3
// recorded: straggler 1
// unrecorded: straggler 1
#include "common.h"

struct RoundRobin {
    int cursor = 1;
    int next() { return cursor++; }
};

int main(int argc, char **argv) {
    int rank, size, value = 0;
    start(&argc, &argv, &rank, &size);
    RoundRobin workers;
    if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, workers.next(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&value, 1, MPI_INT, workers.next(), 0, MPI_COMM_WORLD);
    } else if (rank == 1) {
        sleep(LINGER);
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}
