// Correct: every rank waits for a child that computes.
// ranks: 2
// recorded: progressing
// unrecorded: progressing
#include "common.h"
#include <sys/wait.h>

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    if (fork() == 0) {
        for (time_t end = time(0) + LINGER; time(0) < end;) {}
        _exit(0);
    }
    wait(0);
    MPI_Finalize();
}
