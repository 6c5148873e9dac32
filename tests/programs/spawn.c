/* spawn COMMAND...: a compiled wrapper that pdbg has never heard of. It forks, and as Go's programs may,
   runs `exec` in another thread than the main one. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void *run(void *words) {
  execvp(*(char **)words, words);
  _exit(127);
}

int main(int argc, char **argv) {
  int status = 0;
  pthread_t thread;
  if (fork() == 0) return pthread_create(&thread, 0, run, argv + 1) || pthread_join(thread, 0);
  wait(&status);
  return WEXITSTATUS(status);
}
