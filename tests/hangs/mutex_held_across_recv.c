// Each rank receives under the mutex that its sending thread needs.
// ranks: 2
// recorded: deadlock 0-1
// unrecorded: deadlock 0-1
// always says: thread 1 holds, which is in main
#include "common.h"
#include <pthread.h>

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;

static void *answer(void *other) {
    pthread_mutex_lock(&table);
    MPI_Send(other, 1, MPI_INT, *(int *)other, 0, MPI_COMM_WORLD);
    return 0;
}

int main(int argc, char **argv) {
    int rank, size;
    start_threads(&argc, &argv, &rank, &size, MPI_THREAD_MULTIPLE);
    pthread_t sender;
    int other = 1 - rank, value;
    pthread_mutex_lock(&table);
    pthread_create(&sender, 0, answer, &other);
    MPI_Recv(&value, 1, MPI_INT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
