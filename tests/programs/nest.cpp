// Hangs under templates, a lambda and the standard library.
#include <mpi.h>

#include <algorithm>
#include <iostream>
#include <vector>

namespace mesh {
template <typename T> struct Halo {
  T cell{};
  void exchange(int peer) {
    MPI_Recv(&cell, sizeof cell, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    cell += 1;
  }
};

__attribute__((noinline)) static double sweep(const std::vector<int> &peers) {
  Halo<double> halo;
  std::for_each(peers.begin(), peers.end(), [&](int peer) {
    halo.exchange(peer);
  });
  return halo.cell;
}
} // namespace mesh

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  std::cout << "started" << std::endl;
  std::cout << mesh::sweep(std::vector<int>(argc, 0));
  MPI_Finalize();
}
