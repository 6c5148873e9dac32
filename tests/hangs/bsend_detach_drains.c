// Correct. Rank 0 buffers large messages for ranks 1 and 2 and waits in MPI_Buffer_detach until
// they are taken. Rank 1 has taken its own and waits for rank 0 again. Rank 2 is late.
// ranks: 3
// recorded: straggler 2
// unrecorded: straggler 2
#include "common.h"
#include <stdlib.h>

static void publish(const int *table, int size) {
    int bytes = (size - 1) * (LARGE * (int)sizeof(int) + MPI_BSEND_OVERHEAD);
    void *pool = malloc(bytes);
    MPI_Buffer_attach(pool, bytes);
    for (int to = 1; to < size; to++) MPI_Bsend(table, LARGE, MPI_INT, to, 5, MPI_COMM_WORLD);
    MPI_Buffer_detach(&pool, &bytes);
    free(pool);
}

int main(int argc, char **argv) {
    int rank, size, go = 1, *table = calloc(LARGE, sizeof *table);
    start(&argc, &argv, &rank, &size);
    if (rank == 0) {
        publish(table, size);
        for (int to = 1; to < size; to++) MPI_Send(&go, 1, MPI_INT, to, 6, MPI_COMM_WORLD);
    } else {
        if (rank == 2) sleep(150);
        MPI_Recv(table, LARGE, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&go, 1, MPI_INT, 0, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    free(table);
    MPI_Finalize();
    return 0;
}
