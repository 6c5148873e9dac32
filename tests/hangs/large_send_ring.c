// Every rank sends a large message to the right before it receives. The peer is a function-like
// macro from a header.
// ranks: 4
// recorded: deadlock 0-3
// unrecorded: deadlock 0-3
#include "common.h"

static int out[LARGE], in[LARGE];

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    MPI_Send(out, LARGE, MPI_INT, RIGHT_OF(rank, size), 0, MPI_COMM_WORLD);
    MPI_Recv(in, LARGE, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
