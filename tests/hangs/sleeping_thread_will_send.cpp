// The main threads wait for each other, but a second thread of rank 1 will wake and send.
// ranks: 2
// recorded: straggler 1
// unrecorded: straggler 1
#include "common.h"
#include <chrono>
#include <thread>

int main(int argc, char **argv) {
    int rank, size, provided, value;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    announce(&rank, &size);
    std::thread timer;
    if (rank == 1)
        timer = std::thread([rank] {
            std::this_thread::sleep_for(std::chrono::seconds(LINGER));
            MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        });
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        timer.join();
    else
        MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Finalize();
}
