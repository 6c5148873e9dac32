// Rank 0 sends synchronously with one tag, and rank 1 receives with another. The tags are scoped
// enumerators.
// ranks: 2
// recorded: deadlock 0-1
// unrecorded: deadlock 0-1
#include "common.h"

namespace protocol {
enum class Tag { Header = 10, Body };
constexpr int writer = 0, reader = 1;
} // namespace protocol

int main(int argc, char **argv) {
    int rank, size, value = 0;
    start(&argc, &argv, &rank, &size);
    if (rank == protocol::writer)
        MPI_Ssend(&value, 1, MPI_INT, protocol::reader, static_cast<int>(protocol::Tag::Body),
                  MPI_COMM_WORLD);
    else
        MPI_Recv(&value, 1, MPI_INT, protocol::writer, static_cast<int>(protocol::Tag::Header),
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
