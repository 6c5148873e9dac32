// Correct: rank 2 is late for a barrier of three.
// ranks: 4
// recorded: straggler 2
// unrecorded: straggler 2
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    MPI_Comm team;
    MPI_Comm_split(MPI_COMM_WORLD, rank / 3, rank, &team);
    if (rank == 2) sleep(LINGER);
    MPI_Barrier(team);
    MPI_Finalize();
}
