/* Aborts with a large heap, in a folder of its own for the kernel's core. */
#include <mpi.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void descend(int depth) { depth ? descend(depth - 1) : abort(); }

int main(void) {
  int is_started;
  const char *rank = getenv("SLURM_PROCID");
  char *volatile field = malloc(1 << 28);
  MPI_Initialized(&is_started);
  if (mkdir(rank, 0700) || chdir(rank)) return 1;
  descend(field[0] = atoi(rank) % 4);
}
