// A message goes back and forth, so both ranks are often seen in a receive from each other.
// ranks: 2
// recorded: progressing
// unrecorded: progressing
#include "common.h"

struct Player {
    int partner;
    void hit(int more) const { MPI_Send(&more, 1, MPI_INT, partner, 0, MPI_COMM_WORLD); }
    int await() const {
        int more;
        MPI_Recv(&more, 1, MPI_INT, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return more;
    }
};

int main(int argc, char **argv) {
    int rank, size, more = 1;
    start(&argc, &argv, &rank, &size);
    const Player player{1 - rank};
    for (time_t end = time(nullptr) + LINGER; more;) {
        if (rank == 0)
            player.hit(time(nullptr) < end);
        more = player.await();
        if (rank == 1)
            player.hit(more);
    }
    MPI_Finalize();
}
