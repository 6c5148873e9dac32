// Rank 1 crashes under a mutex that its handler of the signal wants.
// ranks: 2
// recorded: crash 1
// unrecorded: crash 1
// always says: got SIGSEGV in main (crash_handler_hangs.c:20)
#include "common.h"
#include <pthread.h>
#include <signal.h>

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static int *volatile nowhere;

static void on_crash(int number) { pthread_mutex_lock(&table); }

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    signal(SIGSEGV, on_crash);
    pthread_mutex_lock(&table);
    if (rank == 1) *nowhere = 1;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
