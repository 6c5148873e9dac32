/* Rank 1 misbehaves in the way that the argument names. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int descend(int depth) { return descend(depth + 1) + 1; } /* @recursion */

int main(int argc, char **argv) {
  int rank, flag = 0, *nowhere = NULL;
  const char *fault = argv[1];
  extern char **environ;
  if (!strcmp(fault, "init")) environ = (char **)8; /* every rank: MPI_Init reads it */
  MPI_Init(&argc, &argv); /* @init */
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win window;
  if (!strcmp(fault, "no_epoch")) MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &nowhere, &window);
  if (rank == 1) {
    if (!strcmp(fault, "no_epoch")) MPI_Win_unlock(0, window); /* @no_epoch */
    if (!strcmp(fault, "overrun")) MPI_Sendrecv(&flag, 1 << 18, MPI_INT, 1, 0, malloc(1 << 20), 1 << 18, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @overrun */
    if (!strcmp(fault, "recursion")) descend(0);
    if (!strcmp(fault, "segv")) *nowhere = 1; /* @segv */
    if (!strcmp(fault, "exit")) exit(2); /* @exit */
    if (!strcmp(fault, "return")) return 0;
    if (!strcmp(fault, "abort")) abort(); /* @abort */
    if (!strcmp(fault, "mpi_abort")) MPI_Abort(MPI_COMM_WORLD, 9); /* @mpi_abort */
    if (!strcmp(fault, "handled")) MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (!strcmp(fault, "mpi_error") || !strcmp(fault, "handled"))
      MPI_Send(&rank, 1, MPI_INT, 999, 0, MPI_COMM_WORLD); /* @mpi_error */
    while (!strcmp(fault, "poll") && !flag) {
      MPI_Iprobe(0, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
      usleep(1000);
    }
    flag = 0; /* @ready */
    while (!strcmp(fault, "spin")) flag++; /* @spin */
    printf("survived\n");
  }
  MPI_Barrier(MPI_COMM_WORLD); /* @barrier */
  MPI_Finalize();
  return !strcmp(fault, "status") && rank == 1 ? 9 : 0;
}
