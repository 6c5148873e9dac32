// Each rank waits for the next one, and the last sleeps before it sends.
// ranks: 4
// recorded: straggler 3
// unrecorded: straggler 3
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, value = 0;
    start(&argc, &argv, &rank, &size);
    if (rank == size - 1)
        sleep(LINGER);
    else
        MPI_Recv(&value, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank > 0)
        MPI_Send(&value, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD);
    MPI_Finalize();
}
