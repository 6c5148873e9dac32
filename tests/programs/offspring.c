/* Forks, starts threads and takes signals, all correctly. With an argument, rank 1 then fails in that way. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int signals;
static void count(int signal) { signals++; }
static void *leave(void *unused) { pthread_exit(NULL); }

static void *fail(void *how) {
  if (!strcmp(how, "mpi_abort")) MPI_Abort(MPI_COMM_WORLD, 5); /* @mpi_abort */
  if (!strcmp(how, "abort")) abort(); /* @abort */
  if (!strcmp(how, "main_gone")) usleep(300000), *(volatile int *)0 = 1; /* @main_gone */
  if (!strcmp(how, "in_call")) MPI_Recv(&(int){0}, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @in_call */
  return NULL;
}

int main(int argc, char **argv) {
  int rank, provided, status, sum = 0;
  pthread_t thread;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  signal(SIGUSR1, count);
  for (int i = 0; i < 20; i++) {
    if (!fork()) exit(3);
    wait(&status);
    sum += status + system("exit 1");
    pthread_create(&thread, NULL, leave, NULL);
    pthread_join(thread, NULL);
    raise(SIGUSR1);
    /* Long enough for the other rank to be looked at inside the call. */
    if (rank == 0 && i < 2) usleep(700000);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 0) printf("statuses %d, signals %d\n", sum, signals);
  if (rank == 0 && argc > 1 && !strcmp(argv[1], "in_call")) sleep(3), MPI_Send((int[2]){0}, 2, MPI_INT, 1, 0, MPI_COMM_WORLD);
  if (rank == 1 && argc > 1) {
    pthread_create(&thread, NULL, fail, argv[1]);
    if (!strcmp(argv[1], "main_gone")) pthread_exit(NULL);
    pthread_join(thread, NULL);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
