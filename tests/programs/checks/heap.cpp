// Misuses the heap, on 4 ranks. A comment gives each finding's kind and ranks, and words of its text.
#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

static int rank;
static char *kept;

static void overflow() {
  double *cells = static_cast<double *>(malloc(100 * sizeof *cells));
  for (int i = 0; i < (rank == 1 ? 101 : 100); i++)
    cells[i] = i; // heap-overflow 1: writes past the end of a block of 800 bytes, at its byte 800. It was allocated at heap.cpp:13
  free(cells);
  std::vector<int> counts(8);
  printf("%d\n", 0 * counts[rank < 2 ? 7 : 8] + (counts[rank < 2 ? 7 : 8] > 9)); // heap-overflow 2-3: past the end
  char *name = new char[5];
  strcpy(name, rank ? "four" : "seven");
  delete[] name; // heap-overflow 0: at its byte 5
}

static void after_free() {
  int *one = new int(1);
  delete one;
  if (rank % 2) *one = 2; // use-after-free 1,3: freed at heap.cpp:26. It was allocated at heap.cpp:25
  std::vector<long> grown(2);
  long &first = grown[0];
  grown.resize(100);
  if (rank == 0) first = 1; // use-after-free 0: freed at heap.cpp:30
}

static void bad_frees() {
  int local, *several = new int[4], *on_stack = &local;
  char *twice = static_cast<char *>(malloc(8)), *inside = twice + 4;
  free(inside); // bad-free 0-3: not its start
  free(twice);
  free(twice);    // bad-free 0-3: freed at heap.cpp:38
  free(on_stack); // bad-free 0-3: on the stack
  free(several);  // bad-free 0-3: free on a block from new[]
}

static void leaks() {
  for (int i = 0; i < 3; i++) {
    int *sent = new int[10](); // leak 0-3: to which nothing points
    MPI_Bcast(sent, 10, MPI_INT, 0, MPI_COMM_WORLD);
  }
  kept = static_cast<char *>(malloc(8));
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (auto part : {overflow, after_free, bad_frees, leaks}) part(), MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  puts("done");
}
