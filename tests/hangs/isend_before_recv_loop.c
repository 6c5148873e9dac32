// Both ranks are nearly always in a receive from each other, but each has posted its large send
// before.
// ranks: 2
// recorded: progressing
// unrecorded: progressing
#include "common.h"

static int out[LARGE], in[LARGE];

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    time_t end = time(NULL) + LINGER;
    while (!out[0] && !in[0]) {
        MPI_Request request;
        out[0] = time(NULL) >= end;
        MPI_Isend(out, LARGE, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
        MPI_Recv(in, LARGE, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}
