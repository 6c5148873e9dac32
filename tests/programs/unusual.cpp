// Two ranks that hang in ways that are rare. The argument names one.
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csetjmp>
#include <cstdio>
#include <string>

static int rank, value;
static std::jmp_buf landing;
static MPI_Request requests[10000];

static void receive(int count, int tag) { MPI_Recv(&value, count, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

static void start() {
  puts("started");
  fflush(stdout);
}

static void *start_and_receive(void *) {
  volatile char far_down_the_stack[8192];
  start();
  receive(1, 9);
  return nullptr;
}

static void throw_code(MPI_Comm *, int *code, ...) { throw *code; }
static void jump_out(MPI_Comm *, int *, ...) { std::longjmp(landing, 1); }

static void fail_with(MPI_Comm_errhandler_function *function) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(function, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  receive(-1, 8);
}

int main(int argc, char **argv) {
  int level, ends[2];
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::string way = argv[1];
  sem_t *semaphore = (sem_t *)mmap(nullptr, sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  sem_init(semaphore, 1, 0);
  pthread_t thread;
  if (way == "throw") {
    try {
      fail_with(throw_code);
    } catch (int) {
    }
  } else if (way == "jump") {
    if (!setjmp(landing)) fail_with(jump_out);
  } else if (way == "many") {
    for (int step = 0; step < 200; step++) MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, step, 1 - rank, step, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (MPI_Request &request : requests) MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 9, MPI_COMM_WORLD, &request);
    MPI_Waitall(10000, requests, MPI_STATUSES_IGNORE);
  } else if (way == "main-exits") {
    pthread_create(&thread, nullptr, start_and_receive, nullptr);
    pthread_exit(nullptr);
  } else if (way == "shared") {
    // Another process could post, and this thread would then send.
    pthread_create(&thread, nullptr, [](void *semaphore) { return (void *)(long)sem_wait((sem_t *)semaphore); }, semaphore);
  } else if (way == "poll" && rank == 0 && pipe(ends) == 0) {
    pollfd input = {ends[0], POLLIN};
    start();
    poll(&input, 1, 600000);
  } else if (way == "timed" && rank == 0) {
    timespec limit = {time(nullptr) + 600};
    start();
    sem_timedwait(semaphore, &limit);
  }
  start_and_receive(nullptr);
}
