/* Holds values of many kinds, and sleeps. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct point { float x; long tags[2]; const char *name; };
int table[300];

int main(int argc, char **argv) {
  int rank, nine[9] = {0}, ten[10] = {0}, eleven[11] = {0}, runs[40] = {1, 2}, grid[2][3] = {{1, 2, 3}}, *inside = &table[2];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < 300; i++) table[i] = i < 30 ? 7 : i;
  double third = 1.0 / 3, huge = 1e300, whole = 100, none = 0.0 / 0, endless = -1.0 / 0, reals[3] = {0.1, -0.0, 1e-320};
  unsigned long large = -1;
  bool flag = rank;
  struct point point = {0.1f, {rank, -5}, strdup("origin")}, *pointer = &point;
  puts("started"), fflush(stdout);
  for (;;) pause();
}
