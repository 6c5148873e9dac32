/* A loop that passes one line very often, in several threads, on values of many types. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct sample {
  unsigned char small;
  float single;
  double *values;
};
double wide = -4;
volatile unsigned long sum;

__attribute__((noinline)) void visit(long i, const struct sample *sample) {
  sum = sum * 31 + (unsigned long)i + (sample ? sample->small : 0); // @visit
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  long count = atol(argv[1]), total = 0;
  double values[] = {0.0, -0.0, 2.5, NAN};
  struct sample sample = {0, 0, values};
  for (long i = 0; i < count; i++) {
    sample.small = i, sample.single = i * 0.1f, wide = i * 0.5 - 4;
    visit(i, i == 700 ? NULL : &sample);
  }
  if (fork() == 0) visit(-5, &sample), _exit(0);
  int status;
  wait(&status);
#pragma omp parallel for reduction(+ : total) num_threads(3)
  for (long i = 0; i < count; i++)
    total += i % 7; // @team
  printf("sum %lu total %ld child %d\n", sum, total, status);
  MPI_Finalize();
}
