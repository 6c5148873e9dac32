// On both ranks a second thread receives before it sends, while the main thread joins it.
// ranks: 2
// recorded: deadlock 0-1
// unrecorded: deadlock 0-1
#include "common.h"
#include <pthread.h>

static int rank, size;

static void *exchange(void *unused) {
    int value = 0;
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    return unused;
}

int main(int argc, char **argv) {
    int provided;
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    announce(&rank, &size);
    pthread_create(&thread, NULL, exchange, NULL);
    pthread_join(thread, NULL);
    MPI_Finalize();
}
