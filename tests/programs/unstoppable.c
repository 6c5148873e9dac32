/* Rank 1 is in state D until there is a file `go`, as in a call to a stalled Lustre or NFS server. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 1) {
    write(1, "started\n", 8);
  } else if (vfork() == 0) {
    write(1, "started\n", 8);
    while (access("go", F_OK) != 0) usleep(20000);
    _exit(0);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  puts("finished");
  MPI_Finalize();
  return 0;
}
