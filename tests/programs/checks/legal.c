/* Correct, however odd. It runs on 4 ranks, and prints a sum of all that they have received. */
#include <complex.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
static int rank, next, previous;
static long total;

static void shift(void *out, int count, MPI_Datatype type, void *in, int room, MPI_Datatype in_type) {
  MPI_Sendrecv(out, count, type, next, 0, in, room, in_type, previous, 0, WORLD, IGNORE);
}

static MPI_Datatype committed(MPI_Datatype type) { return MPI_Type_commit(&type), type; }

static void in_place(void) {
  int all[4] = {0}, counts[4] = {1, 1, 1, 1}, starts[4] = {3, 2, 1, 0}, own = rank;
  all[rank] = rank + 1;
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 1, MPI_INT, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, all, 4, MPI_INT, MPI_SUM, WORLD);
  MPI_Reduce(rank ? all : MPI_IN_PLACE, rank ? NULL : all, 4, MPI_INT, MPI_MAX, 0, WORLD);
  MPI_Gather(rank == 1 ? MPI_IN_PLACE : &own, rank == 1 ? 99 : 1, MPI_INT, all, rank == 1 ? 1 : 77, rank == 1 ? MPI_INT : MPI_DOUBLE, 1, WORLD);
  MPI_Scatter(rank == 2 ? all : NULL, 1, MPI_INT, rank == 2 ? MPI_IN_PLACE : &own, 1, MPI_INT, 2, WORLD);
  MPI_Gatherv(&own, 1, MPI_INT, all, rank ? NULL : counts, rank ? NULL : starts, MPI_INT, 0, WORLD);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, counts, starts, MPI_INT, WORLD);
  MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 1, MPI_INT, WORLD);
  MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, all, counts, starts, MPI_INT, WORLD);
  MPI_Reduce_scatter_block(MPI_IN_PLACE, all, 1, MPI_INT, MPI_SUM, WORLD);
  MPI_Scan(MPI_IN_PLACE, &own, 1, MPI_INT, MPI_SUM, WORLD);
  MPI_Bcast(NULL, 0, rank ? MPI_INT : MPI_DOUBLE, 0, WORLD);
  total += all[0] + own;
}

static void bottom_packed_and_bytes(void) {
  int number = rank, got_number, position = 0;
  double weight = rank, got_weight;
  char packed[64];
  MPI_Aint addresses[2];
  MPI_Datatype type;
  MPI_Get_address(&number, &addresses[0]), MPI_Get_address(&weight, &addresses[1]);
  MPI_Type_create_struct(2, (int[]){1, 1}, addresses, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type);
  type = committed(type);
  shift(MPI_BOTTOM, 1, type, packed, sizeof packed, MPI_PACKED);
  MPI_Unpack(packed, sizeof packed, &position, &got_number, 1, MPI_INT, WORLD);
  MPI_Unpack(packed, sizeof packed, &position, &got_weight, 1, MPI_DOUBLE, WORLD);
  shift(packed, position, MPI_PACKED, MPI_BOTTOM, 1, type);
  shift(&weight, sizeof weight, MPI_BYTE, &got_weight, sizeof weight, MPI_BYTE);
  MPI_Type_free(&type);
  total += number + got_number + got_weight;
}

static void equal_signatures(void) {
  int grid[4][4] = {{rank}}, row[8] = {0}, pair[2] = {rank, rank};
  struct { double value; int rank; } best = {rank, rank};
  struct { double x, y, z; } point = {rank, 1, 2};
  union { long whole; double real; } either = {0};
  double complex wave = rank;
  double *pool = calloc(4, sizeof *pool);
  size_t size = 1;
  MPI_Datatype column, two;
  MPI_Type_vector(4, 1, 4, MPI_INT, &column), MPI_Type_contiguous(2, MPI_INT, &two);
  column = committed(column), two = committed(two);
  shift(grid, 1, column, row, 2, two);
  shift(row, 3, MPI_INT, grid, 1, column);
  shift(pair, 1, MPI_2INT, row, 8, MPI_INT);
  MPI_Bcast(row, rank % 2 ? 4 : 2, rank % 2 ? MPI_INT : two, 0, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2INT, MPI_MINLOC, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &point.x, 3, MPI_DOUBLE, MPI_SUM, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &either, 1, MPI_DOUBLE, MPI_SUM, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &wave, 2, MPI_DOUBLE, MPI_SUM, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, (int *)pool, 8, MPI_INT, MPI_SUM, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &size, 1, MPI_UINT64_T, MPI_SUM, WORLD);
  MPI_Request requests[4];
  MPI_Irecv(&grid[0][0], 1, column, previous, 1, WORLD, &requests[0]);
  MPI_Irecv(&grid[0][3], 1, column, next, 2, WORLD, &requests[1]);
  MPI_Isend(&grid[0][2], 1, column, next, 1, WORLD, &requests[2]);
  MPI_Isend(&grid[0][2], 1, column, previous, 2, WORLD, &requests[3]);
  grid[1][1] = 5;
  MPI_Type_free(&column);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  MPI_Type_free(&two), free(pool);
  total += row[0] + best.rank + point.x + creal(wave) + size;
}

static void wildcards_and_probes(void) {
  int values[3], index, done, count, indices[3];
  double real = rank;
  MPI_Request requests[3];
  MPI_Status status;
  MPI_Message message;
  for (int round = 0; round < 3; round++) {
    if (rank) MPI_Send(&rank, 1, MPI_INT, 0, 10 + rank, WORLD);
    for (int i = 0; !rank && i < 3; i++) MPI_Irecv(&values[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
    for (int left = 3; !rank && left > 0; left -= done) {
      if (round == 0) MPI_Waitany(3, requests, &index, &status), done = 1;
      if (round == 1) MPI_Waitsome(3, requests, &done, indices, MPI_STATUSES_IGNORE);
      if (round == 2) MPI_Testany(3, requests, &index, &done, IGNORE);
    }
    total += rank ? 0 : values[0] + values[1] + values[2];
    MPI_Barrier(WORLD);
  }
  MPI_Isend(&real, 1, MPI_DOUBLE, next, 20, WORLD, &requests[0]);
  MPI_Isend(&rank, 1, MPI_INT, next, 20, WORLD, &requests[1]);
  MPI_Probe(MPI_ANY_SOURCE, 20, WORLD, &status);
  MPI_Get_count(&status, MPI_DOUBLE, &count);
  double *sized = malloc(count * sizeof *sized);
  MPI_Recv(sized, count, MPI_DOUBLE, status.MPI_SOURCE, 20, WORLD, IGNORE);
  MPI_Mprobe(previous, MPI_ANY_TAG, WORLD, &message, &status);
  MPI_Mrecv(values, 1, MPI_INT, &message, IGNORE);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  total += *sized + values[0];
  free(sized);
}

static void other_requests(void) {
  static char space[1024];
  int out = 0, in = 0, size;
  void *detached;
  MPI_Request requests[2];
  MPI_Recv_init(&in, 1, MPI_INT, previous, 30, WORLD, &requests[0]);
  MPI_Send_init(&out, 1, MPI_INT, next, 30, WORLD, &requests[1]);
  for (out = 0; out < 5; out++, total += in) MPI_Startall(2, requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
  MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 31, WORLD, &requests[0]);
  MPI_Cancel(&requests[0]), MPI_Wait(&requests[0], IGNORE);
  MPI_Isend(&rank, 1, MPI_INT, next, 32, WORLD, &requests[0]), MPI_Request_free(&requests[0]);
  MPI_Recv(&in, 1, MPI_INT, previous, 32, WORLD, IGNORE);
  MPI_Buffer_attach(space, sizeof space);
  MPI_Bsend(&in, 1, MPI_INT, next, 33, WORLD), MPI_Recv(&in, 1, MPI_INT, previous, 33, WORLD, IGNORE);
  MPI_Buffer_detach(&detached, &size);
  MPI_Sendrecv_replace(&in, 1, MPI_INT, next, 34, previous, 34, WORLD, IGNORE);
  MPI_Irecv(&in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
  MPI_Irecv(&in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Iallreduce(&rank, &out, 1, MPI_INT, MPI_SUM, WORLD, &requests[0]);
  MPI_Ibarrier(WORLD, &requests[1]);
  shift(&rank, 1, MPI_INT, &size, 1, MPI_INT);
  MPI_Wait(&requests[rank % 2], IGNORE), MPI_Wait(&requests[1 - rank % 2], IGNORE);
  total += in + out;
}

static void slow_partners(void) {
  int value = rank;
  if (rank == 3) usleep(700000);
  if (rank) MPI_Recv(&value, 1, MPI_INT, previous, 40, WORLD, IGNORE);
  if (rank < 3) MPI_Send(&value, 1, MPI_INT, next, 40, WORLD);
  MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
  total += value;
}

static void communicators_and_windows(void) {
  int cell = 0, got = rank;
  MPI_Comm half, across;
  MPI_Group all, one;
  MPI_Win window;
  MPI_Comm_split(WORLD, rank % 2, -rank, &half);
  MPI_Allreduce(MPI_IN_PLACE, &got, 1, MPI_INT, rank % 2 ? MPI_MAX : MPI_SUM, half);
  MPI_Intercomm_create(half, 0, WORLD, rank % 2 ? 2 : 3, 50, &across);
  MPI_Sendrecv(&rank, 1, MPI_INT, rank < 2, 0, &cell, 1, MPI_INT, rank < 2, 0, across, IGNORE);
  MPI_Bcast(&got, 1, MPI_INT, rank % 2 ? 0 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL, across);
  MPI_Comm_free(&across), MPI_Comm_free(&half);
  MPI_Win_create(&cell, sizeof cell, sizeof cell, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window), MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, window), MPI_Win_fence(0, window);
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window), MPI_Get(&got, 1, MPI_INT, next, 0, 1, MPI_INT, window), MPI_Win_unlock(next, window);
  MPI_Win_lock_all(0, window), MPI_Get(&got, 1, MPI_INT, 0, 0, 1, MPI_INT, window), MPI_Win_flush_all(window), MPI_Win_unlock_all(window);
  MPI_Barrier(WORLD);
  MPI_Comm_group(WORLD, &all), MPI_Group_incl(all, 2, (int[]){next, previous}, &one);
  MPI_Win_post(one, 0, window), MPI_Win_start(one, 0, window);
  MPI_Accumulate(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_complete(window), MPI_Win_wait(window);
  MPI_Group_free(&one), MPI_Group_free(&all), MPI_Win_free(&window);
  total += cell + got;
}

static void pairs_and_early_looks(void) {
  int out = rank, in, done = 0;
  MPI_Comm alone, across;
  MPI_Request request;
  MPI_Comm_split(WORLD, rank, 0, &alone);
  MPI_Intercomm_create(alone, 0, WORLD, rank ^ 1, 60, &across);
  rank % 2 ? MPI_Recv(&in, 1, MPI_INT, 0, 0, across, IGNORE) : MPI_Send(&out, 1, MPI_INT, 0, 0, across);
  MPI_Comm_free(&across), MPI_Comm_free(&alone);
  MPI_Isend(&out, 1, MPI_INT, next, 61, WORLD, &request), MPI_Recv(&in, 1, MPI_INT, previous, 61, WORLD, IGNORE);
  while (!done) MPI_Request_get_status(request, &done, IGNORE);
  total += out += in;
  MPI_Wait(&request, IGNORE);
}

static void *receive_late(void *value) { return usleep(1500000), MPI_Recv(value, 1, MPI_INT, previous, 70, WORLD, IGNORE), NULL; }

static void second_thread(void) {
  int value;
  pthread_t thread;
  pthread_create(&thread, NULL, receive_late, &value);
  MPI_Send(&rank, 1, MPI_INT, next, 70, WORLD);
  pthread_join(thread, NULL);
  total += value;
}

static int complete_at_the_end(MPI_Comm comm, int key, void *request, void *unused) {
  return MPI_Recv(&key, 1, MPI_INT, previous, 80, WORLD, IGNORE), MPI_Wait(request, IGNORE);
}

static void finalize_callback(void) {
  static MPI_Request request;
  int key;
  MPI_Isend(&rank, 1, MPI_INT, next, 80, WORLD, &request);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, complete_at_the_end, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &request);
}

static sigjmp_buf way_back;
static void on_fault(int signal) { siglongjmp(way_back, signal); }
static void *allocate_in_thread(void *kept) { return free(kept), calloc(3, 7); }

static void heap(int may_fault) {
  static struct node { struct node *next; } *list;
  static char *volatile inside, *volatile before;
  void *aligned, *result;
  pthread_t thread;
  char *text = realloc(NULL, 3), *copy = strdup("copy");
  for (size_t size = 4; size < 20000; size *= 3) memset(text = realloc(text, size), 'a', size - 1), text[size - 1] = 0, total += strlen(text);
  free(text), free(copy), free(malloc(0)), free(NULL);
  if (posix_memalign(&aligned, 256, 100) == 0) total += (uintptr_t)aligned % 256, free(aligned);
  for (int i = 0; i < 3; i++) *(struct node *)(result = malloc(sizeof *list)) = (struct node){list}, list = result;
  inside = (char *)malloc(100) + 50, before = (char *)malloc(100) - 8;
  pthread_create(&thread, NULL, allocate_in_thread, malloc(5)), pthread_join(thread, &result), free(result);
  if (fork() == 0) free(malloc(9)), _exit(0);
  while (wait(NULL) > 0) continue;
  signal(SIGSEGV, on_fault);
  if (may_fault && !sigsetjmp(way_back, 1)) *(volatile int *)8 = 0;
  signal(SIGSEGV, SIG_DFL);
}

int main(int argc, char **argv) {
  void (*parts[])(void) = {in_place, bottom_packed_and_bytes, equal_signatures, wildcards_and_probes, other_requests, slow_partners, communicators_and_windows,
                           pairs_and_early_looks, second_thread};
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(WORLD, &rank);
  next = (rank + 1) % 4, previous = (rank + 3) % 4;
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) parts[i](), MPI_Barrier(WORLD);
  heap(argc > 1);
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_LONG, MPI_SUM, WORLD);
  if (rank == 0) printf("total %ld\n", total);
  if (argc > 2) finalize_callback();
  MPI_Finalize();
}
