/* What gdb's breakpoints have replaced in a rank. gdb_breakpoint_log.c writes it, into the memory of trap_handler.c. */
#include <stdint.h>

enum { INT3 = 0xcc, LOGGED = 1024 };

struct breakpoint_log {
  /* The agent fills this in. It is gone after an `exec`. */
  uint64_t own_address;
  /* Nothing is struck out, so the aligned word round the address is kept, to show that the code is still the same. */
  struct logged_breakpoint {
    uint64_t address, word;
  } entries[LOGGED];
};
