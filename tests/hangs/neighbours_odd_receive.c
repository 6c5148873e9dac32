// Rank 1 alone expects another tag, from a partner that most launchers put on its own node.
// ranks: 4
// recorded: deadlock 1
// unrecorded: deadlock 1
// when recorded, says: Other ranks use tag 7, so rank 1
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    int local, in, out = 1;
    MPI_Comm half;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &half);
    MPI_Comm_rank(half, &local);
    MPI_Irecv(&in, 1, MPI_INT, 1 - local, rank == 1 ? 8 : 7, half, &requests[0]);
    MPI_Isend(&out, 1, MPI_INT, 1 - local, 7, half, &requests[1]);
    MPI_Waitall(2, requests, statuses);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
