// Correct: rank 0 waits for a slow thread, and rank 1 with a time limit.
// ranks: 3
// recorded: straggler 0-1
// unrecorded: straggler 0-1
#include "common.h"
#include <condition_variable>
#include <mutex>
#include <thread>

static std::mutex guard;
static std::condition_variable changed;

int main(int argc, char **argv) {
    int rank, size;
    start_threads(&argc, &argv, &rank, &size, MPI_THREAD_FUNNELED);
    std::unique_lock<std::mutex> lock(guard);
    if (rank == 0) {
        std::thread([] { sleep(LINGER), changed.notify_all(); }).detach();
        changed.wait(lock);
    }
    if (rank == 1) changed.wait_for(lock, std::chrono::seconds(LINGER));
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
