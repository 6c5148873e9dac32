/* Stands in for the CUDA runtime: a wait that spins, for ever if the stream is not 0. */
#include <time.h>

int cudaStreamSynchronize(long stream) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 50; stream || clock() < end;) continue;
  return 0;
}
