// References, and arrays of other kinds than double.
#include <mpi.h>
#include <cmath>
#include <complex>
#include <valarray>
#include <vector>

struct Atom {
  int id;
  float at[2];
  double *far;
};

static void add(double &sum, const int &step) {
  std::vector<std::complex<double>> wave = {{3, 4}, {INFINITY, NAN}};
  std::valarray<float> close = {1.000001f, 1.000002f};
  Atom pair[2] = {{7, {1, 2}, &sum}, {9, {4, 3}, &sum}};
  std::vector<Atom> atoms(pair, pair + 2);
  bool flags[3] = {true, false, true};
  sum += step; // @ready
  flags[1] = true; // @added
}

int main(int argc, char **argv) {
  double sum = 1;
  MPI_Init(&argc, &argv);
  add(sum, 2);
  return MPI_Finalize();
}
