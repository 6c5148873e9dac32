// Correct: a member is late, and a rank outside the group waits elsewhere.
// ranks: 4
// recorded: straggler 1
// unrecorded: straggler 1
#include "common.h"

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    int members[] = {0, 1, 2};
    MPI_Group world, some;
    MPI_Comm team;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 3, members, &some);
    if (rank == 1) sleep(LINGER);
    if (rank < 3) MPI_Comm_create_group(MPI_COMM_WORLD, some, 3, &team);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
