// Every rank sends to its right neighbour and, by mistake, receives from it too. The peers are in
// a vector that is a class member.
// ranks: 3
// recorded: deadlock 0-2
// unrecorded: deadlock 0-2
#include "common.h"
#include <vector>

class Halo {
    enum Side { Left, Right };
    std::vector<int> neighbours_;
    int out_ = 0, in_ = 0;

public:
    Halo(int rank, int size) : neighbours_{(rank + size - 1) % size, (rank + 1) % size} {}
    void shift() {
        MPI_Sendrecv(&out_, 1, MPI_INT, neighbours_[Right], 0,
                     &in_, 1, MPI_INT, neighbours_[Right], 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
};

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    Halo halo(rank, size);
    halo.shift();
    MPI_Finalize();
}
