// Rank 1 waits for the end of a child before it reads what that writes.
// ranks: 2
// recorded: deadlock 1
// unrecorded: deadlock 1
// always says: convert (child_fills_pipe.c:
#include "common.h"
#include <sys/wait.h>

static __attribute__((noinline)) void convert(int out) {
    static char text[1 << 20];
    _exit(write(out, text, sizeof text) < 0);
}

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    int ends[2];
    if (rank == 1 && pipe(ends) == 0) {
        if (fork() == 0) convert(ends[1]);
        wait(0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
