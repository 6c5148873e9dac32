// Rank 0 waits for a result from either worker, and both workers wait for a task from rank 0.
// ranks: 3
// recorded: deadlock 0
// unrecorded: deadlock 0
#include "common.h"
#include <vector>

int main(int argc, char **argv) {
    int rank, size, task = 0, index;
    start(&argc, &argv, &rank, &size);
    if (rank == 0) {
        std::vector<int> results(size - 1);
        std::vector<MPI_Request> requests(size - 1);
        for (int i = 0; i < size - 1; i++)
            MPI_Irecv(&results[i], 1, MPI_INT, i + 1, 1, MPI_COMM_WORLD, &requests[i]);
        MPI_Waitany(size - 1, requests.data(), &index, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(&task, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&task, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
