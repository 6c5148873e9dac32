// Correct: a slow thread writes to the pipe that rank 1 reads.
// ranks: 2
// recorded: straggler 1
// unrecorded: straggler 1
// always says: for data from a pipe; thread
#include "common.h"
#include <pthread.h>

static int ends[2];

static void *write_late(void *unused) {
    sleep(LINGER);
    return write(ends[1], "x", 1) == 1 ? unused : 0;
}

int main(int argc, char **argv) {
    int rank, size;
    start_threads(&argc, &argv, &rank, &size, MPI_THREAD_FUNNELED);
    pthread_t writer;
    char letter;
    if (rank == 1 && pipe(ends) == 0) {
        pthread_create(&writer, 0, write_late, 0);
        if (read(ends[0], &letter, 1) != 1) return 1;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
