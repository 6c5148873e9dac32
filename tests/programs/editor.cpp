// For editor.js, on 3 ranks.
#include <cstdio>
#include <cstdlib>
#include <mpi.h>

struct Cell { int owner; double mass; };
int total;

void add(int amount) {
  total += amount;  // @inside
}

int main(int argc, char **argv) {
  int rank, field[1000];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::puts(std::getenv("GREETING") ?: "hello"), std::fflush(stdout);
  for (int i = 0; i < 1000; i++) field[i] = i;
  Cell cell = {rank, 0.5};
  for (int i = 0; i < 4; i++)
    cell.owner += 0 * i;  // @loop
  if (rank == 1)  // @split
    add(0);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int amount = 1; amount < 5; amount++) add(amount);
  try { throw 1; } catch (int) {}
  cell.mass = (cell.mass - cell.mass) / (rank - rank);
  MPI_Finalize();
}
