/* spawn COMMAND...: a compiled wrapper that forks, and that pdbg has never heard of. */
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int status = 0;
  if (fork() == 0) return execvp(argv[1], argv + 1);
  wait(&status);
  return WEXITSTATUS(status);
}
