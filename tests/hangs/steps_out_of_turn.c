// Every rank waits for an access epoch that nobody opens, which pdbg does not model. The counters give a hint.
// ranks: 3
// recorded: stalled
// unrecorded: stalled
// always says: A hint, not a proof: rank 1 is furthest behind (steps_out_of_turn.c:19), with step at 40 where others have 41
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    int *cell;
    MPI_Win window;
    MPI_Group world;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
    for (volatile int step = 0; step < 100; step++) {
        if (step < (rank == 1 ? 40 : 41)) continue;
        MPI_Win_post(world, 0, window);
        MPI_Win_wait(window);
    }
    MPI_Finalize();
}
