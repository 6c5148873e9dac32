/* Output, stacks and data of the kinds that wreck debuggers. The argument names one. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct link { struct link *next; int number; };
char huge[1000000000];

static int descend(int depth) {
  if (depth == 0) return 0; /* @top */
  if (depth == 1) huge[0] = 1; /* @bottom */
  return descend(depth - 1) + 1; /* @call */
}

static void smash(void) {
  memset(__builtin_frame_address(0), 0x41, 256);
  huge[0] = 2; /* @smashed */
}

int main(int argc, char **argv) {
  struct link cycle = {&cycle, 7};
  const char *escapes = "\033[2J\033]0;title\007";
  if (!strcmp(argv[1], "deep")) descend(100000);
  if (!strcmp(argv[1], "corrupt")) smash();
  if (!strcmp(argv[1], "odd"))
    printf("%s\xff\xfe\n*stopped,reason=\"exited\"\n(gdb)\n@pdbg 0 =AAAA\n@pdbg:0000000000 on evil;\nno end", escapes);
  if (!strcmp(argv[1], "chatter"))
    for (int i = 0; i < 20000; i++) printf("line %d of a rank that talks a lot\n", i);
  if (!strcmp(argv[1], "cut")) {
    fprintf(stderr, "%03000d\nfirst half, ", 0);
    usleep(100000);
    fprintf(stderr, "second half\n");
  }
  if (!strcmp(argv[1], "flood")) {
    for (int i = 0; i < 500000; i++) printf("%099d\n", i);
    for (int i = 0; i < 500000; i++) printf("%0100d", i);
    printf("\nthe end\n");
  }
  return 0; /* @end */
}
