// Rank 2 belongs to the group, and does not take part.
// ranks: 4
// recorded: deadlock 0-1 | deadlock 2
// unrecorded: stalled | deadlock 0-1 | deadlock 2 | deadlock 2-3
// when recorded, says: on tag 3 for rank 2
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    int members[] = {0, 1, 2};
    MPI_Group world, some;
    MPI_Comm team;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 3, members, &some);
    if (rank < 2) MPI_Comm_create_group(MPI_COMM_WORLD, some, 3, &team);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
