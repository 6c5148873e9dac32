/* Misuses MPI in ways that it survives, on 4 ranks. A comment gives each finding's kind and ranks, and words of its text. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
static int rank, next, previous;
static short table[6];

static void types(void) {
  int whole[4] = {0};
  float real[4];
  if (rank == 0) MPI_Send(whole, 4, MPI_INT, 1, 1, WORLD);
  if (rank == 1) MPI_Recv(real, 4, MPI_FLOAT, 0, 1, WORLD, MPI_STATUS_IGNORE); /* type-mismatch 1: rank 0 sends 4 of MPI_INT in MPI_Send (misuse.c:13) */
}

static void derived_types(void) {
  struct { int number; float weight; } ours = {0};
  struct { float weight; int number; } theirs;
  MPI_Datatype type, parts[2][2] = {{MPI_INT, MPI_FLOAT}, {MPI_FLOAT, MPI_INT}};
  MPI_Request request;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, parts[rank % 2], &type);
  MPI_Type_commit(&type);
  if (rank % 2 == 0) MPI_Isend(&ours, 1, type, next, 2, WORLD, &request);
  else MPI_Irecv(&theirs, 1, type, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request); /* type-mismatch 1,3: misuse.c:24 */
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Type_free(&type);
}

static void long_message(void) {
  int values[8] = {0};
  if (rank == 2) MPI_Send(values, 8, MPI_INT, 3, 3, WORLD);
  if (rank == 3) MPI_Recv(values, 4, MPI_INT, 2, 3, WORLD, MPI_STATUS_IGNORE); /* count-mismatch 3: expects 4 of MPI_INT */
}

static void collectives(void) {
  int own = rank, all[8], counts[4] = {1, 2, 1, 1}, starts[4] = {0, 2, 4, 6}, sum;
  float real = 0;
  MPI_Reduce(&own, &sum, 1, MPI_INT, rank == 2 ? MPI_MAX : MPI_SUM, 0, WORLD); /* op-mismatch 2: MPI_MAX, but rank 0 gives it MPI_SUM */
  if (rank == 0) MPI_Bcast(&real, 1, MPI_FLOAT, 1, WORLD);                     /* type-mismatch 0: misuse.c:41 */
  else MPI_Bcast(&own, 1, MPI_INT, 1, WORLD);
  MPI_Gatherv(&own, 1, MPI_INT, all, counts, starts, MPI_INT, 0, WORLD); /* count-mismatch 0: rank 1 sends 1 of MPI_INT */
}

static void buffers(void) {
  int room[64], *block = calloc(3, sizeof *block);
  float reals[2] = {0}, *more = calloc(2, sizeof *more);
  struct { double mass; int count; } cell = {0};
  MPI_Sendrecv(block, 4, MPI_INT, next, 4, room, 64, MPI_INT, previous, 4, WORLD, MPI_STATUS_IGNORE); /* buffer-too-small 0-3: allocated at misuse.c:46 has 12 */
  MPI_Sendrecv(table, 8, MPI_SHORT, 0, 5, room, 256, MPI_BYTE, 0, 5, MPI_COMM_SELF, MPI_STATUS_IGNORE); /* buffer-too-small 0-3: table has room for 12 */
  MPI_Allreduce(reals, room, 2, MPI_INT, MPI_MAX, WORLD);       /* type-mismatch 0-3: reals holds float */
  MPI_Allreduce(more, room, 2, MPI_INT, MPI_MAX, WORLD);        /* type-mismatch 0-3: more holds float */
  MPI_Allreduce(&cell.mass, room, 1, MPI_INT, MPI_MAX, WORLD);  /* type-mismatch 0-3: cell holds double */
  free(block), free(more);
}

static void pending_buffers(void) {
  int out[4] = {0}, in[8];
  MPI_Request requests[4];
  MPI_Irecv(in, 4, MPI_INT, previous, 6, WORLD, &requests[0]);
  MPI_Irecv(in + 3, 4, MPI_INT, previous, 7, WORLD, &requests[1]); /* buffer-overlap 0-3: MPI_Irecv (misuse.c:60) */
  MPI_Isend(out, 4, MPI_INT, next, 6, WORLD, &requests[2]);
  out[2] = 1;
  MPI_Isend(out, 4, MPI_INT, next, 7, WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE); /* buffer-modified 0-3: MPI_Isend (misuse.c:62) */
}

static void windows(void) {
  int cell = 0;
  MPI_Win window;
  MPI_Win_create(&cell, sizeof cell, sizeof cell, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  if (rank == 1) MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* window-misuse 1: outside any epoch */
  MPI_Win_fence(0, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  MPI_Win_free(&window);
}

static void luck(void) {
  int value = 0;
  MPI_Send(&rank, 1, MPI_INT, next, 8, WORLD); /* unsafe-send 0-3: A larger message would hang */
  MPI_Recv(&value, 1, MPI_INT, previous, 8, WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(WORLD);
  if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 9, WORLD, MPI_STATUS_IGNORE);
  MPI_Bcast(&value, 1, MPI_INT, 0, WORLD); /* collective-order 0: rank 1 calls it only after its MPI_Recv (misuse.c:84) */
  if (rank == 0) MPI_Ssend(&value, 1, MPI_INT, 1, 9, WORLD);
}

static void other_calls(void) {
  int values[8] = {0}, pair[2] = {0}, sum, *cells, *block = malloc(sizeof *block);
  float reals[1];
  MPI_Request requests[2];
  MPI_Message message;
  MPI_Win window;
  MPI_Iallreduce(values, &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[0]);
  MPI_Iallreduce(pair, &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[1]); /* buffer-overlap 0-3: that of MPI_Iallreduce */
  values[0] = 5;
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* buffer-modified 0-3: MPI_Iallreduce */
  MPI_Sendrecv(values, 2, MPI_INT, next, 12, values + 1, 2, MPI_INT, previous, 12, WORLD, MPI_STATUS_IGNORE); /* buffer-overlap 0-3: send and receive buffers */
  MPI_Alltoall(values, 1, MPI_INT, values + 1, 1, MPI_INT, WORLD); /* buffer-overlap 0-3: MPI_IN_PLACE */
  MPI_Isend(block, 1, MPI_INT, next, 13, WORLD, &requests[0]);
  MPI_Mprobe(previous, 13, WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(reals, 1, MPI_FLOAT, &message, MPI_STATUS_IGNORE); /* type-mismatch 0-3: of MPI_INT in MPI_Isend */
  free(block);                                                 /* buffer-modified 0-3: the buffer of MPI_Isend */
  MPI_Request_free(&requests[0]);
  MPI_Win_allocate(64, 4, MPI_INFO_NULL, WORLD, &cells, &window);
  MPI_Win_fence(0, window);
  MPI_Put(pair, 4, MPI_INT, next, 0, 4, MPI_INT, window);     /* buffer-too-small 0-3: pair has room for 8 */
  MPI_Put(values, 1, MPI_INT, next, 4, 1, MPI_FLOAT, window); /* type-mismatch 0-3: MPI_FLOAT at the target */
  values[0]++;
  MPI_Win_fence(0, window); /* buffer-modified 0-3: MPI_Put */
  MPI_Win_free(&window);
}

static void leftovers(void) {
  static int value;
  MPI_Request request;
  if (rank == 0) MPI_Isend(&rank, 1, MPI_INT, 1, 10, WORLD, &request); /* request-leaked 0: MPI_Isend */
  if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 10, WORLD, MPI_STATUS_IGNORE);
  if (rank == 2) MPI_Send(&rank, 1, MPI_INT, 3, 11, WORLD); /* message-unreceived 2: rank 3 a message with tag 11 */
}

int main(int argc, char **argv) {
  void (*parts[])(void) = {types, derived_types, long_message, collectives, buffers, pending_buffers, windows, luck, other_calls};
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(WORLD, &rank);
  next = (rank + 1) % 4, previous = (rank + 3) % 4;
  if (argc > 1) MPI_Bcast(&next, 1, MPI_INT, rank == 2, WORLD); /* @root */
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) parts[i](), MPI_Barrier(WORLD);
  leftovers();
  MPI_Finalize();
  puts("done");
}
