// Values of many kinds, of which rank 2 has a NaN.
#include <mpi.h>
#include <cmath>
#include <map>
#include <stdexcept>
#include <string>
#include <unistd.h>
#include <vector>

struct Node { int id; Node *next; };
static double field[1000][1000];
static int total;
int twice(int x) { return 2 * x; }
int forever() { for (;;) sleep(1); }

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  Node last = {rank, nullptr}, first = {7, &last};
  std::vector<float> row = {1, 2, 3.0f + rank};
  std::map<std::string, int> ages = {{"a, b", 1}};
  double *flat = field[0], residual = rank == 2 ? 93000 : 0.01;
  for (int i = 0; i < 1000000; i++) flat[i] = i % 1000 + i / 1000;
  if (rank == 2) field[600][40] = field[900][1] = NAN;
  for (int i = 0; i < 5; i++) // @ready
    total += i; // @body
  try {
    if (rank == 1) throw std::runtime_error("no"); // @throw
  } catch (std::exception &) {}
  while (rank != 1 && argc > 1) usleep(1000);
  MPI_Finalize(); // @end
}
