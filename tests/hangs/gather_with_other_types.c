// Correct: the same bytes under three datatypes, and a slow rank.
// ranks: 4
// recorded: straggler 3
// unrecorded: straggler 3
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    int own[4] = {0}, all[16];
    MPI_Datatype row;
    MPI_Type_contiguous(4, MPI_INT, &row);
    MPI_Type_commit(&row);
    if (rank == 3) sleep(LINGER);
    MPI_Allgather(own, 4, MPI_INT, all, rank == 0 ? 1 : rank == 1 ? 2 : 4, rank == 0 ? row : rank == 1 ? MPI_2INT : MPI_INT, MPI_COMM_WORLD);
    MPI_Finalize();
}
