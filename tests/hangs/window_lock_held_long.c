// Correct: rank 1 works for long under the lock that rank 2 wants.
// ranks: 3
// recorded: straggler 1
// unrecorded: straggler 1
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    int *counter, one = 1;
    MPI_Win window;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &window);
    for (int turn = 1; turn <= 2; turn++) {
        if (rank == turn) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
            MPI_Put(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
            MPI_Win_flush(0, window);
            if (turn == 1) MPI_Barrier(MPI_COMM_WORLD);
            if (turn == 1) sleep(LINGER);
            MPI_Win_unlock(0, window);
        }
        if (turn == 1 && rank != 1) MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Win_free(&window);
    MPI_Finalize();
}
