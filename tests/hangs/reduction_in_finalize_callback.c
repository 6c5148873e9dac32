// A library's clean-up hook, which MPI_Finalize calls, reduces once rank 1 has had its sleep.
// ranks: 3
// recorded: straggler 1
// unrecorded: straggler 1
#include "common.h"

static int clean_up(MPI_Comm comm, int key, void *value, void *state) {
    int rank, sum;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) sleep(LINGER);
    return MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int rank, size, key;
    start(&argc, &argv, &rank, &size);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    return MPI_Finalize();
}
