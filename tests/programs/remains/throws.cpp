// Rank 1 throws an exception that nothing catches: one with a message, or with an argument a number.
#include <mpi.h>
#include <stdexcept>

namespace solver {
struct Singular : std::runtime_error {
  using std::runtime_error::runtime_error;
};
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1 && argc > 1) throw 7;
  if (rank == 1) throw solver::Singular("no pivot in row 3");
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
