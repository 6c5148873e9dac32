/* As much of an MPICH as the recorder's tests need: rank 0 of 64, whose messages never arrive.
   A call that would block says so on standard output, and sleeps. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void (*error_handler)(void);

static int block(void) {
  puts("blocked");
  fflush(stdout);
  for (;;) pause();
}

static int give(int *place, int value) {
  *place = value;
  return 0;
}

static int next_request = (int)0xac000000, next_comm = (int)0x84000000;

int MPI_Init(void) { return 0; }
int PMPI_Get_library_version(char *text, int *length) { return give(length, strlen(strcpy(text, "MPICH"))); }
int PMPI_Query_thread(int *level) { return give(level, 0); }
int PMPI_Comm_rank(int comm, int *rank) { return give(rank, 0); }
int PMPI_Comm_size(int comm, int *size) { return give(size, comm == 0x44000001 ? 1 : 64); }
int PMPI_Comm_test_inter(int comm, int *flag) { return give(flag, 0); }
int PMPI_Comm_group(int comm, int *group) { return give(group, 1); }
int PMPI_Group_free(void) { return 0; }
int PMPI_Group_translate_ranks(int from, int size, int *ranks, int to, int *translated) {
  memcpy(translated, ranks, size * sizeof *ranks);
  return 0;
}
int MPI_Comm_dup(int comm, int *copy) { return give(copy, next_comm++); }
int MPI_Barrier(void) { return 0; }
int MPI_Send(void) { return 0; }
int MPI_Irecv(void *data, int count, int type, int peer, int tag, int comm, int *request) {
  return give(request, next_request++);
}
int MPI_Wait(int *request) { return give(request, 0x2c000000); }
int MPI_Waitall(void) { return block(); }
int MPI_Recv(void *data, int count) {
  if (count < 0) error_handler();
  return block();
}
