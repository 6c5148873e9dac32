// Rank 1 takes ever more memory. Under a limit, the kernel kills it.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 100; step++) {
        if (rank == 1) memset(malloc(20 << 20), 1, 20 << 20);
        usleep(100000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
