// Correct: the handler of a timer ends the wait of rank 1.
// ranks: 2
// recorded: straggler 1
// unrecorded: straggler 1
// always says: for a semaphore
#include "common.h"
#include <semaphore.h>
#include <signal.h>

static sem_t due;

static void on_alarm(int number) { sem_post(&due); }

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    sem_init(&due, 0, 0);
    signal(SIGALRM, on_alarm);
    if (rank == 1) alarm(LINGER), sem_wait(&due);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
