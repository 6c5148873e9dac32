// A shock tube for each rank. The planted fault: the last rank seeds one cell with a negative energy.
#include <mpi.h>

#include <complex>
#include <cstdio>
#include <span>
#include <valarray>

#include "domain.hpp"

using namespace shock;

static Real smoothed(Real value) {
  return value * 0.5;
}

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);  // @first
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Domain domain(std::stoi(argv[1]), rank);
  if (rank == ranks - 1) domain.e(3, 7) = -1;
  std::vector<std::vector<Real>> table{{1, 2, 3}, {4, 5, 6}}, ragged{{1}, {}, {2, 9}};
  std::vector<std::complex<float>> waves{{3, 4}, {5, 12}};
  std::valarray<long double> weights{0.5L, 2.5L};
  std::span<Real> window(domain.energy().values().data() + 3000, 10);
  std::vector<bool> flags{false, true};
  Real cube[2][3][4] = {}, total;
  cube[1][2][3] = 7;
  Real seed = smoothed(domain.e(0, domain.numElem() % 7));  // @ready
  const Index rows = domain.energy().rows();                // @seeded
  while (domain.advanceCycle() <= 2) {
    for (Index i = 0; i < rows; i++)
      for (Index j = 0; j < kColumns; j++) domain.applyPressure(i, j);  // @sweeping
    Real own = domain.e(3, 7) * domain.gamma() + seed;                  // @swept
    MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == 0) std::printf("total %g\n", total);  // @done
  MPI_Finalize();
}
