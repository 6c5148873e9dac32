// Correct: rank 2 works for long under the lock, and nobody is inside MPI.
// ranks: 3
// recorded: straggler 2
// unrecorded: straggler 2
#include "common.h"
#include <fcntl.h>
#include <sys/file.h>

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    int file = open("long.lock", O_CREAT | O_RDWR, 0600);
    if (rank == 2) flock(file, LOCK_EX);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 2) sleep(LINGER);
    else flock(file, LOCK_SH);
    flock(file, LOCK_UN);
    MPI_Finalize();
}
