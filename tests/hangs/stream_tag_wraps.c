// Deadlock after 4096 good messages. The producer wraps its sequence tag at 4096 and the consumer
// does not. The producer waits for the final acknowledgement, the consumer for tag 4096.
// ranks: 2
// recorded: deadlock 0-1 | deadlock 1
// unrecorded: deadlock 0-1 | deadlock 1
#include "common.h"

#define RECORDS 4100
#define ACK 30000
#define PUT(v, to, tag) MPI_Send(&(v), 1, MPI_LONG, (to), (tag), MPI_COMM_WORLD)
#define GET(v, from, tag) MPI_Recv(&(v), 1, MPI_LONG, (from), (tag), MPI_COMM_WORLD, MPI_STATUS_IGNORE)

int main(int argc, char **argv) {
    int rank, size;
    long value, checksum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        for (int seq = 0; seq < RECORDS; seq++) {
            if (seq == 4096) announce(&rank, &size);
            value = 3L * seq;
            PUT(value, 1, seq & 0xfff);
        }
        GET(checksum, 1, ACK);
    } else {
        for (int seq = 0; seq < RECORDS; seq++) {
            if (seq == 4096) announce(&rank, &size);
            GET(value, 0, seq);
            checksum += value;
        }
        PUT(checksum, 0, ACK);
    }
    MPI_Finalize();
    return 0;
}
