// Two threads of rank 2 each hold the mutex that the other wants.
// ranks: 3
// recorded: deadlock 2
// unrecorded: deadlock 2
// always says: for a mutex that thread 1 holds
#include "common.h"
#include <pthread.h>

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;

static void *flush(void *unused) {
    pthread_mutex_lock(&journal);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&table);
    return unused;
}

int main(int argc, char **argv) {
    int rank, size;
    start_threads(&argc, &argv, &rank, &size, MPI_THREAD_FUNNELED);
    pthread_t writer;
    pthread_barrier_init(&both, 0, 2);
    if (rank == 2) {
        pthread_mutex_lock(&table);
        pthread_create(&writer, 0, flush, 0);
        pthread_barrier_wait(&both);
        pthread_mutex_lock(&journal);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
