// Rank 2 sets another size, which Open MPI refuses in that rank alone.
// ranks: 3
// recorded: deadlock 2
// unrecorded: deadlock 2
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "sizes.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_set_size(file, rank == 2 ? 50 : 100);
    if (rank == 2) MPI_Recv(&size, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
