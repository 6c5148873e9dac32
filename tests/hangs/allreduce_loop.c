// The ranks spend nearly all their time in one allreduce, which keeps returning.
// ranks: 4
// recorded: progressing
// unrecorded: progressing
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, done = 0;
    start(&argc, &argv, &rank, &size);
    time_t end = time(NULL) + LINGER;
    while (!done) {
        int late = time(NULL) >= end;
        MPI_Allreduce(&late, &done, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
