// A chain of receives ends in a sleeper. If the compiler merges the three calls into one, its line
// names the wrong peer for two of the ranks.
// ranks: 4
// recorded: straggler 3
// unrecorded: straggler 3
#include "common.h"

__attribute__((noinline)) static void await_turn(int rank) {
    int value;
    if (rank == 0)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else if (rank == 2)
        MPI_Recv(&value, 1, MPI_INT, 3, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Recv(&value, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    if (rank == 3)
        sleep(LINGER);
    else
        await_turn(rank);
    if (rank > 0)
        MPI_Send(&rank, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD);
    MPI_Finalize();
}
