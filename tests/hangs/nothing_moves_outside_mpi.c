// The ranks wait for their input, a named pipe, a connection and a file that never comes.
// ranks: 4
// recorded: stalled
// unrecorded: stalled
// always says: for standard input
#include "common.h"
#include <netinet/in.h>
#include <sys/stat.h>

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int ends[2], listener = socket(AF_INET, SOCK_STREAM, 0);
    if (rank == 0 && (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || dup2(ends[0], 0) || scanf("%d", &size) != 1)) return 1;
    if (rank == 1) mkfifo("orders", 0600), fopen("orders", "r");
    if (rank == 2 && !bind(listener, (struct sockaddr *)&own, sizeof own) && !listen(listener, 1)) accept(listener, 0, 0);
    while (access("never.txt", F_OK)) usleep(20000);
    MPI_Finalize();
}
