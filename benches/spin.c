/* Sleeps until a debugger sets `go`, then offers lines to step for ever. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

volatile int go;

int main(int argc, char **argv) {
  long even = 0, odd = 0;
  MPI_Init(&argc, &argv);
  printf("started %d\n", getpid());
  fflush(stdout);
  while (!go) sleep(1);
  for (;;) {
    even += 2; /* line 15 */
    odd = even + 1;
  }
}
