/* A library that scripts call through ctypes. */
void relax(void (*report)(int), int sweeps) {
  int done = 0; /* @start */
  done += sweeps;
  report(done); /* @report */
} /* @end */
