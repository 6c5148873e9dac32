// Correct. A sparse exchange in the NBX style: ranks spin on MPI_Iprobe, MPI_Testall and MPI_Test
// of an MPI_Ibarrier. Rank 2 is still partitioning and has not joined. Rank 1's synchronous send
// to it is pending, and ranks 0 and 3 have entered the barrier.
// ranks: 4
// recorded: straggler 2
// unrecorded: straggler 2 | progressing | stalled
#include "common.h"
#include <vector>

static std::vector<int> discover_senders(const std::vector<int> &targets, MPI_Comm comm) {
    constexpr int tag = 55;
    std::vector<int> senders;
    std::vector<MPI_Request> sends(targets.size());
    std::vector<MPI_Status> statuses(targets.size());
    for (size_t i = 0; i < targets.size(); ++i) MPI_Issend(nullptr, 0, MPI_BYTE, targets[i], tag, comm, &sends[i]);
    MPI_Request barrier = MPI_REQUEST_NULL;
    for (int finished = 0, in_barrier = 0; !finished;) {
        int incoming;
        MPI_Status st;
        MPI_Iprobe(MPI_ANY_SOURCE, tag, comm, &incoming, &st);
        if (incoming) {
            MPI_Recv(nullptr, 0, MPI_BYTE, st.MPI_SOURCE, tag, comm, MPI_STATUS_IGNORE);
            senders.push_back(st.MPI_SOURCE);
        }
        if (in_barrier) {
            MPI_Test(&barrier, &finished, MPI_STATUS_IGNORE);
        } else {
            MPI_Testall(int(sends.size()), sends.data(), &in_barrier, statuses.data());
            if (in_barrier) MPI_Ibarrier(comm, &barrier);
        }
    }
    return senders;
}

int main(int argc, char **argv) {
    int rank, size;
    start(&argc, &argv, &rank, &size);
    if (rank == 2) sleep(150);
    printf("%zu senders\n", discover_senders({RIGHT_OF(rank, size)}, MPI_COMM_WORLD).size());
    MPI_Finalize();
}
