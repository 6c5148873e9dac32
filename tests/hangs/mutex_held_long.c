// Correct: a thread of rank 1 works for long under the mutex.
// ranks: 2
// recorded: straggler 1
// unrecorded: straggler 1
// always says: holds, which is asleep in work
#include "common.h"
#include <pthread.h>

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static volatile int has_begun;

static void *work(void *unused) {
    pthread_mutex_lock(&table);
    has_begun = 1;
    sleep(LINGER);
    pthread_mutex_unlock(&table);
    return unused;
}

int main(int argc, char **argv) {
    int rank, size;
    start_threads(&argc, &argv, &rank, &size, MPI_THREAD_FUNNELED);
    pthread_t worker;
    if (rank == 1) {
        pthread_create(&worker, 0, work, 0);
        while (!has_begun) usleep(1000);
        pthread_mutex_lock(&table);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
