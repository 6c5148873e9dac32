// Every rank waits for a token from anyone, and nobody has it.
// ranks: 3
// recorded: deadlock 0-2
// unrecorded: deadlock 0-2
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, token = 0;
    start(&argc, &argv, &rank, &size);
    MPI_Status status;
    MPI_Recv(&token, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    MPI_Send(&token, 1, MPI_INT, RIGHT_OF(rank, size), 0, MPI_COMM_WORLD);
    MPI_Finalize();
}
