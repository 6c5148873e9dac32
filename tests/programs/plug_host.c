#include <dlfcn.h>
#include <mpi.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Barrier(MPI_COMM_WORLD); /* @barrier */
  int (*plugged_in)(int) = (int (*)(int))dlsym(dlopen("./plug.so", RTLD_NOW), "plugged_in");
  int status = plugged_in(-1);
  MPI_Finalize();
  return status;
}
