// Deadlock. Fluid (ranks 0-2) and solid (ranks 3-4) are coupled by an intercommunicator. Both
// leaders, 0 and 3, receive first from remote rank 0. The rest wait in their own side's broadcast.
// ranks: 5
// recorded: deadlock 0,3
// unrecorded: deadlock 0,3
#include "common.h"

#define CHECK(call)                                            \
    do {                                                       \
        int rc_ = (call);                                      \
        if (rc_ != MPI_SUCCESS) MPI_Abort(MPI_COMM_WORLD, rc_); \
    } while (0)

static MPI_Comm local, bridge;

static void couple(double *theirs, const double *ours, int n) {
    int me;
    CHECK(MPI_Comm_rank(local, &me));
    if (me == 0) {
        CHECK(MPI_Recv(theirs, n, MPI_DOUBLE, 0, 40, bridge, MPI_STATUS_IGNORE));
        CHECK(MPI_Send(ours, n, MPI_DOUBLE, 0, 40, bridge));
    }
    CHECK(MPI_Bcast(theirs, n, MPI_DOUBLE, 0, local));
}

int main(int argc, char **argv) {
    int rank, size;
    double load[8] = {0}, shape[8] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int solid = rank >= 3;
    CHECK(MPI_Comm_split(MPI_COMM_WORLD, solid, rank, &local));
    CHECK(MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, solid ? 0 : 3, 99, &bridge));
    announce(&rank, &size);
    couple(solid ? load : shape, solid ? shape : load, 8);
    MPI_Finalize();
    return 0;
}
