/* A library without debug information, which divides by zero on purpose. */
double harmless(int times) {
  volatile double zero = 0, ignored;
  for (int i = 0; i < times; i++) ignored = zero / zero;
  return 1;
}
