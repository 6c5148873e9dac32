// Files and windows come and go, and at last rank 2 is late for a collective write.
// ranks: 3
// recorded: straggler 2
// unrecorded: straggler 2
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, *cell;
    MPI_File file;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    for (int round = 0; round < 3; round++) {
        MPI_Win_allocate(4 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
        MPI_Win_fence(0, window);
        MPI_File_open(MPI_COMM_WORLD, "slow.dat", MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &file);
        if (round == 2) announce(&rank, &size);
        if (round == 2 && rank == 2) sleep(LINGER);
        MPI_File_write_all(file, &round, 1, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_close(&file);
        MPI_Win_free(&window);
    }
    MPI_Finalize();
    return 0;
}
