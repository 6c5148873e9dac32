// Rank 0 goes to MPI_Finalize without handing out the work that the others wait for.
// ranks: 3
// recorded: deadlock 0
// unrecorded: deadlock 0
#include "common.h"

#define MASTER 0
#define WORK_TAG (100 + 1)

int main(int argc, char **argv) {
    int rank, size, work = 0;
    start(&argc, &argv, &rank, &size);
    if (rank != MASTER)
        MPI_Recv(&work, 1, MPI_INT, MASTER, WORK_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
