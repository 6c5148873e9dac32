// Correct: a thread of rank 0 lets go of the lock while that rank is in the barrier.
// ranks: 2
// recorded: straggler 1
// unrecorded: straggler 0
#include "common.h"
#include <fcntl.h>
#include <sys/file.h>
#include <pthread.h>

static void *release(void *file) {
    sleep(LINGER);
    flock(*(int *)file, LOCK_UN);
    return 0;
}

int main(int argc, char **argv) {
    int rank, size;
    start_threads(&argc, &argv, &rank, &size, MPI_THREAD_FUNNELED);
    int file = open("thread.lock", O_CREAT | O_RDWR, 0600);
    pthread_t helper;
    if (rank == 0) flock(file, LOCK_EX), pthread_create(&helper, 0, release, &file);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) flock(file, LOCK_EX);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
