/* A thread reads from the named pipe `late`, and may get its bytes while the main thread is at a breakpoint. */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *read_late(void *unused) {
  char bytes[16];
  printf("read %zd bytes\n", read(open("late", O_RDWR), bytes, sizeof bytes)); /* @read */
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t thread;
  MPI_Init(&argc, &argv);
  pthread_create(&thread, NULL, read_late, NULL);
  sleep(2);
  pthread_join(thread, NULL); /* @join */
  MPI_Finalize();
}
