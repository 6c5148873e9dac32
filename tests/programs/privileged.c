/* privileged COMMAND...: fails unless it runs as set-user-id root, as Apptainer's starter-suid does. */
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
  if (geteuid() != 0 || setuid(getuid()) != 0) return 77;
  /* The loader has taken LD_PRELOAD out of the environment. */
  setenv("LD_PRELOAD", getenv("APPTAINERENV_LD_PRELOAD"), 1);
  return execvp(argv[1], argv + 1);
}
