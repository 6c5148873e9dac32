// On rank 0 the only signal comes before the wait.
// ranks: 2
// recorded: deadlock 0
// unrecorded: deadlock 0
// always says: a condition variable, and no other thread
#include "common.h"
#include <condition_variable>
#include <mutex>
#include <thread>

static std::mutex guard;
static std::condition_variable changed;

int main(int argc, char **argv) {
    int rank, size;
    start_threads(&argc, &argv, &rank, &size, MPI_THREAD_FUNNELED);
    std::thread([] { changed.notify_all(); }).join();
    std::unique_lock<std::mutex> lock(guard);
    if (rank == 0) changed.wait(lock);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
