// Rank 0 reads to the end of a pipe whose writing end it has not closed.
// MPICH has a signal handler, which for all that pdbg knows may write to it.
// ranks: 2
// recorded: deadlock 0 | straggler 0
// unrecorded: deadlock 0 | straggler 0
// always says: for data from a pipe
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    int ends[2];
    char letter;
    if (rank == 0 && pipe(ends) == 0) {
        if (fork() == 0) _exit(write(ends[1], "x", 1) < 0);
        while (read(ends[0], &letter, 1) > 0) {}
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
