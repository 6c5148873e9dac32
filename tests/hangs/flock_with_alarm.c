// Correct: rank 1 gives up on the lock when its timer rings.
// ranks: 2
// recorded: straggler 1
// unrecorded: straggler 1
#include "common.h"
#include <fcntl.h>
#include <sys/file.h>
#include <signal.h>

static void on_alarm(int number) {}

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    int file = open("timed.lock", O_CREAT | O_RDWR, 0600);
    struct sigaction action = {.sa_handler = on_alarm};
    if (rank == 0) flock(file, LOCK_EX);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) sigaction(SIGALRM, &action, 0), alarm(LINGER), flock(file, LOCK_EX);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
