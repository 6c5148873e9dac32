// Ranks 0 and 1 probe for each other's message, and rank 2 probes for one from rank 0. The peer is
// an array element in a struct.
// ranks: 3
// recorded: deadlock 0-1
// unrecorded: deadlock 0-1 | deadlock 0-2
#include "common.h"

struct route {
    int source[3];
    int tag;
};

static void await_message(const struct route *route, int rank) {
    MPI_Status status;
    MPI_Probe(route->source[rank], // who goes first, supposedly
              route->tag,          /* the same (for all) */
              MPI_COMM_WORLD,
              &status);
    printf("message from %d\n", status.MPI_SOURCE);
}

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    struct route route = {{1, 0, 0}, 4};
    await_message(&route, rank);
    MPI_Finalize();
}
