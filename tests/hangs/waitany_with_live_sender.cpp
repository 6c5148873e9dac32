// Ranks 0 and 1 seem to wait for each other, but either of two messages will do for rank 0, and
// rank 2 will send one.
// ranks: 3
// recorded: straggler 2
// unrecorded: straggler 2
#include "common.h"
#include <array>

int main(int argc, char **argv) {
    int rank, size, value = 0, index;
    start(&argc, &argv, &rank, &size);
    if (rank == 0) {
        std::array<int, 2> results;
        std::array<MPI_Request, 2> requests;
        for (int i = 0; i < 2; i++)
            MPI_Irecv(&results[i], 1, MPI_INT, i + 1, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Waitany(2, requests.data(), &index, MPI_STATUS_IGNORE);
        MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        MPI_Wait(&requests[1 - index], MPI_STATUS_IGNORE);
    } else {
        if (rank == 1)
            MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else
            sleep(LINGER);
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
