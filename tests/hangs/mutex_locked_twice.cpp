// Rank 1 locks a mutex that it holds already, while a thread of its own ticks on.
// ranks: 2
// recorded: deadlock 1
// unrecorded: deadlock 1
// always says: that the same thread holds already
#include "common.h"
#include <mutex>
#include <thread>

static std::mutex table;

int main(int argc, char **argv) {
    int rank, size;
    start_threads(&argc, &argv, &rank, &size, MPI_THREAD_FUNNELED);
    std::thread([] { for (;;) usleep(50000); }).detach();
    std::lock_guard<std::mutex> outer(table);
    if (rank == 1) table.lock();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
