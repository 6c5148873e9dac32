int plugged_in(int x) {
  return x + 1; /* @inside */
}
