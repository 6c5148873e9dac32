// Rank 1 joins a thread that needs the mutex which the joiner holds.
// ranks: 3
// recorded: deadlock 1
// unrecorded: deadlock 1
// always says: for the end of thread
#include "common.h"
#include <pthread.h>

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *unused) {
    pthread_mutex_lock(&table);
    pthread_mutex_unlock(&table);
    return unused;
}

int main(int argc, char **argv) {
    int rank, size;
    start_threads(&argc, &argv, &rank, &size, MPI_THREAD_FUNNELED);
    pthread_t worker;
    if (rank == 1) pthread_mutex_lock(&table);
    pthread_create(&worker, 0, work, 0);
    pthread_join(worker, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
