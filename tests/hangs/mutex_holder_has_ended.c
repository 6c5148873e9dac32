// A thread of rank 0 returns with the mutex.
// ranks: 2
// recorded: deadlock 0
// unrecorded: deadlock 0
// always says: has ended without unlocking it
#include "common.h"
#include <pthread.h>

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *fails) {
    pthread_mutex_lock(&table);
    if (!fails) pthread_mutex_unlock(&table);
    return 0;
}

int main(int argc, char **argv) {
    int rank, size;
    start_threads(&argc, &argv, &rank, &size, MPI_THREAD_FUNNELED);
    pthread_t worker;
    pthread_create(&worker, 0, work, rank == 0 ? &rank : 0);
    pthread_join(worker, 0);
    pthread_mutex_lock(&table);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
