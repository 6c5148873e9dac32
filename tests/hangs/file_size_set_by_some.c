// Rank 2 closes a file that the others resize.
// ranks: 3
// recorded: deadlock 2
// unrecorded: deadlock 2
// when recorded, says: on the file of MPI_File_open
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "sized.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (rank != 2) MPI_File_set_size(file, 100);
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
