// Each rank polls, through a macro that checks for errors, for what the other sends afterwards.
// ranks: 2
// recorded: deadlock 0-1
// unrecorded: stalled | progressing
#include "common.h"

#define CHECK(call) do { int code = (call); if (code != MPI_SUCCESS) MPI_Abort(MPI_COMM_WORLD, code); } while (0)

int main(int argc, char **argv) {
    int rank, size, value, done = 0;
    MPI_Request request;
    start(&argc, &argv, &rank, &size);
    CHECK(MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request));
    while (!done) {
        CHECK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    }
    CHECK(MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD));
    return MPI_Finalize();
}
