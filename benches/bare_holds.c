/* The least that the kernel must do for `pdbg stacks` on a node: finds the processes of step 0, reads their mappings, stops
   each and copies the top of its stack. It unwinds and names nothing. Prints how many it has stopped. For x86-64. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static char bytes[1 << 16];

static size_t read_file(int pid, const char *name) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  int file = open(path, O_RDONLY);
  size_t length = 0;
  for (ssize_t more; (more = read(file, bytes + length, sizeof bytes - length)) > 0;) length += more;
  close(file);
  return length;
}

int main(void) {
  static const char mark[] = "SLURM_STEP_ID=0";
  DIR *all = opendir("/proc");
  int stopped = 0;
  for (struct dirent *entry; (entry = readdir(all));) {
    int pid = atoi(entry->d_name);
    if (!pid || !memmem(bytes, read_file(pid, "environ"), mark, sizeof mark)) continue;
    read_file(pid, "stat"), read_file(pid, "maps");
    if (ptrace(PTRACE_SEIZE, pid, 0, 0) != 0) continue;
    struct user_regs_struct registers;
    ptrace(PTRACE_INTERRUPT, pid, 0, 0);
    waitpid(pid, NULL, __WALL);
    ptrace(PTRACE_GETREGS, pid, 0, &registers);
    process_vm_readv(pid, &(struct iovec){bytes, 4096}, 1, &(struct iovec){(void *)registers.rsp, 4096}, 1, 0);
    stopped += ptrace(PTRACE_DETACH, pid, 0, 0) == 0;
  }
  printf("%d\n", stopped);
}
