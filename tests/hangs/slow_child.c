// Correct: rank 0 runs a slow command, and rank 1 reads from one.
// ranks: 3
// recorded: straggler 0-1
// unrecorded: straggler 0-1
// always says: the child process `sleep 60`, which is asleep
#include "common.h"
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    char line[9];
    if (rank == 0 && system("sleep 60; true")) return 1;
    if (rank == 1 && !fgets(line, sizeof line, popen("sleep 60; echo done", "r"))) return 1;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
