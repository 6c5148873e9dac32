// Each rank locks its own record. Rank 0 then wants rank 1's, who waits for its message.
// ranks: 3
// recorded: deadlock 1
// unrecorded: deadlock 1
// always says: which rank 1 holds
#include "common.h"
#include <fcntl.h>

static void lock(int file, int record) {
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 8 * record, .l_len = 8};
    fcntl(file, F_SETLKW, &range);
}

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    int file = open("records.lock", O_CREAT | O_RDWR, 0600);
    lock(file, rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) lock(file, 1), MPI_Send(&file, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(&file, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 2) sleep(LINGER);
    MPI_Finalize();
}
