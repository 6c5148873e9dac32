// Deadlock. Rank 2 has nothing to put and returns before the closing MPI_Win_fence. It goes on to
// an MPI_Allreduce, while the others wait for it in the fence.
// ranks: 4
// recorded: deadlock 2
// unrecorded: deadlock 2
#include "common.h"

static void deposit(MPI_Win win, const long *charge, int n, int target) {
    MPI_Win_fence(0, win);
    if (n == 0) return;
    MPI_Put(charge, n, MPI_LONG, target, 0, n, MPI_LONG, win);
    MPI_Win_fence(0, win);
}

int main(int argc, char **argv) {
    int rank, size;
    long *cells, charge[4] = {1, 2, 3, 4}, mine, total;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Win_allocate(8 * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &win);
    announce(&rank, &size);
    mine = rank == 2 ? 0 : 4;
    deposit(win, charge, (int)mine, RIGHT_OF(rank, size));
    MPI_Allreduce(&mine, &total, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    MPI_Win_free(&win);
    MPI_Finalize();
    return 0;
}
