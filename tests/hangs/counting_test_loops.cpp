// Both ranks poll for a message that neither has sent, and count their polls.
// ranks: 2
// recorded: deadlock 0-1
// unrecorded: stalled | progressing | straggler 0-1
#include "common.h"

int main(int argc, char **argv) {
    int rank, size, value, arrived = 0;
    long polls = 0;
    MPI_Request request;
    start(&argc, &argv, &rank, &size);
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    while (true) {
        MPI_Test(&request, &arrived, MPI_STATUS_IGNORE);
        if (arrived) {
            break;
        }
        if (++polls % 1000 == 0) usleep(1000);
    }
    MPI_Send(&polls, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
