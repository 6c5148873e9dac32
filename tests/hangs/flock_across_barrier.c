// Rank 0 enters a barrier with the lock that the others want.
// ranks: 3
// recorded: deadlock 0
// unrecorded: deadlock 0
// always says: kept.lock, which rank 0 holds
#include "common.h"
#include <fcntl.h>
#include <sys/file.h>

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    int file = open("kept.lock", O_CREAT | O_RDWR, 0600);
    if (rank == 0) flock(file, LOCK_EX);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank != 0) flock(file, LOCK_EX);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
