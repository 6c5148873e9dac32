// Correct. Rank 0 collects parts with a post-incremented cursor as the source. It waits for the
// slow rank 1, but the cursor already reads 2, and rank 2 is in a receive from rank 0.
// ranks: 3
// recorded: straggler 1
// unrecorded: straggler 1
#include "common.h"

static struct {
    int next;
    double part[8];
} inbox = {1, {0}};

static void collect_one(void) {
    double *slot = &inbox.part[inbox.next];
    MPI_Recv(slot, 1, MPI_DOUBLE, inbox.next++, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, size;
    double part = 0.5;
    start(&argc, &argv, &rank, &size);
    if (rank == 0) {
        while (inbox.next < size) {
            collect_one();
            if (inbox.next < size) MPI_Send(NULL, 0, MPI_BYTE, inbox.next, 9, MPI_COMM_WORLD);
        }
        printf("%g\n", inbox.part[1] + inbox.part[2]);
    } else {
        if (rank == 1)
            sleep(150);
        else /* wait for our turn */
            MPI_Recv(NULL, 0, MPI_BYTE, 0, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&part, 1, MPI_DOUBLE, 0, 8, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
