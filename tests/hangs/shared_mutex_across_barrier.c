// Rank 0 enters a barrier with a mutex in shared memory that rank 1 wants.
// ranks: 3
// recorded: deadlock 0
// unrecorded: deadlock 0
// always says: for a mutex, which rank 0 holds
#include "common.h"
#include <pthread.h>

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    pthread_mutex_t *mutex;
    pthread_mutexattr_t shared;
    MPI_Win window;
    MPI_Aint bytes;
    int unit;
    MPI_Win_allocate_shared(rank ? 0 : sizeof *mutex, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &mutex, &window);
    MPI_Win_shared_query(window, 0, &bytes, &unit, &mutex);
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    if (rank == 0) pthread_mutex_init(mutex, &shared), pthread_mutex_lock(mutex);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) pthread_mutex_lock(mutex);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
