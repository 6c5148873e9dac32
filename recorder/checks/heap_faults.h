/* Puts what has gone wrong with a heap block into words. */

static struct question about(const struct block *block) {
  struct question question = {0};
  memcpy(question.stacks[1], block->allocated, sizeof block->allocated);
  memcpy(question.stacks[2], block->freed, sizeof block->freed);
  return question;
}

static void report_access(char *address, const char *verb) {
  enum { NEAR_BYTES = 256 };
  struct block block = copy_of_block(address), next = copy_of_block(address + NEAR_BYTES);
  if (next.start > address && next.start - address <= NEAR_BYTES && !(block.start && address < guard_of(&block))) block = next;
  struct question question = about(&block);
  long bytes = block.bytes;
  if (!block.start)
    report(0, "use-after-free", "%s heap memory that is in no block: one that was freed long ago, or far past the end of one.", verb);
  else if (block.is_freed)
    report(&question, "use-after-free", "%s a block of %ld bytes that was freed at {2}. It was allocated at {1}.", verb, bytes);
  else if (address < block.start)
    report(&question, "heap-overflow", "%s %ld bytes before a block of %ld bytes, allocated at {1}.", verb, (long)(block.start - address), bytes);
  else
    report(&question, "heap-overflow", "%s past the end of a block of %ld bytes, at its byte %ld. It was allocated at {1}.", verb, bytes, (long)(address - block.start));
}

/* Gives whether the program can go on after it. */
static int is_guard_fault(int signal, siginfo_t *info, void *context) {
  if (signal != SIGSEGV || info->si_code <= 0 || !is_in_heap(info->si_addr)) return 0;
#ifdef __x86_64__
  report_access(info->si_addr, ((ucontext_t *)context)->uc_mcontext.gregs[REG_ERR] & 2 ? "writes" : "reads");
#else
  report_access(info->si_addr, "uses memory");
#endif
  return mprotect(page_of(info->si_addr), page_bytes, PROT_READ | PROT_WRITE) == 0;
}

/* `place` is where to report it; null for here. */
static void compare_pattern(const struct block *block, void *const *place) {
  for (char *byte = pattern_start(block); byte < guard_of(block); byte++) {
    if (byte == block->start) byte += block->bytes;
    if (byte == guard_of(block) || *byte == (char)PATTERN) continue;
    struct question question = about(block);
    if (place) memcpy(question.stacks[0], place, sizeof question.stacks[0]);
    report(&question, "heap-overflow", "has written %s a block of %ld bytes, at its byte %ld, some time ago. It was allocated at {1}.",
           byte < block->start ? "before" : "past the end of", (long)block->bytes, (long)(byte - block->start));
    return;
  }
}

/* Gives whether `block`, which is at or around the address, can be freed. */
static int check_free(const struct block *block, const char *address, enum family family) {
  static const char *const makers[] = {"malloc", "new", "new[]"}, *const freers[] = {"free", "delete", "delete[]"};
  if (block->start == address && !block->is_freed && block->family == family) {
    compare_pattern(block, 0);
    return 1;
  }
  struct question question = about(block);
  if (!block->start) report(0, "bad-free", "frees a block that was freed long ago.");
  else if (block->is_freed) report(&question, "bad-free", "frees a block again that was freed at {2}. It was allocated at {1}.");
  else if (block->start != address)
    report(&question, "bad-free", "frees byte %ld of a block, and not its start. It was allocated at {1}.", (long)(address - block->start));
  else report(&question, "bad-free", "uses %s on a block from %s, allocated at {1}.", freers[family], makers[block->family]);
  return block->start == address && !block->is_freed;
}

/* Of a pointer outside the guarded heap. */
static int is_no_block(void *address) {
  extern void *__libc_stack_end;
  enum { LARGEST_STACK = 1 << 28 };
  char *here = __builtin_frame_address(0);
  Dl_info file;
  int is_on_stack = (char *)address > here && address < __libc_stack_end && (char *)__libc_stack_end - here < LARGEST_STACK;
  if (!is_on_stack && !dladdr(address, &file)) return 0;
  report(0, "bad-free", "frees %s, which is no heap block.", is_on_stack ? "a variable on the stack" : "a static variable");
  return 1;
}

__attribute__((destructor)) static void report_leaks(void) {
  static int is_done;
  if (!checks_heap || !live_blocks || is_done++) return;
  for (word i = 0; i < block_count; i++)
    if (!blocks[i].is_freed) compare_pattern(&blocks[i], blocks[i].allocated);
  while (ask_for_finding(&(struct question){.topic = LEAK, .numbers = {(word)blocks, block_count, (word)pdbg_heap[0], (word)pdbg_heap[1]}})) continue;
}
