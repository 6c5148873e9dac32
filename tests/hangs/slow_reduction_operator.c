// Rank 0 is inside MPI_Reduce, running a slow operator of the program's own. Rank 1 is already in
// the barrier after it.
// ranks: 2
// recorded: straggler 0
// unrecorded: straggler 0
#include "common.h"

static void slow_sum(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)type;
    sleep(LINGER);
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

int main(int argc, char **argv) {
    int rank, size, total = 0;
    start(&argc, &argv, &rank, &size);
    MPI_Op sum;
    MPI_Op_create(slow_sum, 1, &sum);
    MPI_Reduce(&rank, &total, 1, MPI_INT, sum, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Op_free(&sum);
    MPI_Finalize();
}
