// The main threads wait for each other, but a second thread of rank 0 is computing and will send.
// ranks: 2
// recorded: straggler 0
// unrecorded: straggler 0
#include "common.h"
#include <pthread.h>

static void *produce(void *unused) {
    int value = 0;
    for (time_t end = time(NULL) + LINGER; time(NULL) < end;)
        value ^= 1;
    MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    return unused;
}

int main(int argc, char **argv) {
    int rank, size, provided, value;
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    announce(&rank, &size);
    if (rank == 0)
        pthread_create(&thread, NULL, produce, NULL);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0)
        pthread_join(thread, NULL);
    else
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Finalize();
}
