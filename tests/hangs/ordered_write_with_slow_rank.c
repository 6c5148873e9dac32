// Rank 0 waits in an ordered write, which MPICH builds on other MPI calls, while rank 1 sleeps.
// ranks: 2
// recorded: straggler 1
// unrecorded: straggler 1
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_File_open(MPI_COMM_WORLD, "ordered.out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    announce(&rank, &size);
    if (rank == 1) sleep(LINGER);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return MPI_Finalize();
}
