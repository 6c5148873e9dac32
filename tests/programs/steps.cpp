#include <mpi.h>

#include <iostream>
#include <numeric>
#include <vector>

namespace mesh {
template <typename T> struct Grid {
  std::vector<T> cells;
  T total(T start) const {
    T sum = std::accumulate(cells.begin(), cells.end(), start); // @total
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); // @reduce
    return sum;
  }
};
} // namespace mesh

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv); // @start
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  mesh::Grid<int> grid{{rank, 1}};
  int sum = grid.total(grid.cells[1]); // @call
  std::cout << "sum " << sum << std::endl;
  MPI_Finalize();
}
