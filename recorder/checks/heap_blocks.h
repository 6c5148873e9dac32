/* The user's heap blocks. Each ends at a page that faults, and its addresses are never used again.

   A block keeps malloc's alignment, so up to 15 bytes lie between its end and that page. They and the bytes
   before the block hold a pattern, which is compared when it is freed. */

enum { MOST_BLOCKS = 1 << 18, MOST_ALLOCATIONS = 1 << 24, MALLOC_ALIGNMENT = 16, PATTERN = 0xa7, BYTES_BEFORE = 64 };
enum family { BY_MALLOC, BY_NEW, BY_NEW_ARRAY };

/* src/agent/reporter/leaks.rs reads these. */
struct block {
  char *start;
  word bytes, family, is_freed;
  void *allocated[STACK_DEPTH], *freed[STACK_DEPTH];
};

/* Its start and its end. The agent lets the faults in there through. */
EXPORTED char *pdbg_heap[2];
static char *unused_heap, is_heap_locked;
/* In the order of their addresses. */
static struct block *blocks;
static word block_count, live_blocks, most_live_blocks, allocations, page_bytes;

static int is_in_heap(const void *address) { return (char *)address >= pdbg_heap[0] && (char *)address < pdbg_heap[1]; }
static char *page_of(const char *address) { return (char *)((word)address & -page_bytes); }
static char *guard_of(const struct block *block) { return page_of(block->start + block->bytes + page_bytes - 1); }

static void *reserve(void *address, size_t bytes) {
  return mmap(address, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0), -1, 0);
}

static int open_heap(void) {
  /* A block takes two of the mappings that the kernel allows, and MPI needs some too. */
  enum { MAPPINGS_OF_OTHERS = 10000 };
  char limit[32] = "65530";
  int file = open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC);
  if (read(file, limit, sizeof limit - 1) > 0) close(file);
  most_live_blocks = (atol(limit) - MAPPINGS_OF_OTHERS) / 2;
  if (most_live_blocks > MOST_BLOCKS / 2) most_live_blocks = MOST_BLOCKS / 2;
  page_bytes = getpagesize();
  blocks = allocate(MOST_BLOCKS * sizeof *blocks);
  for (size_t bytes = 1ul << 41; blocks && bytes >= 1 << 26; bytes /= 4) {
    char *start = reserve(0, bytes);
    if (start == MAP_FAILED) continue;
    pdbg_heap[0] = start, pdbg_heap[1] = start + bytes, unused_heap = start + page_bytes;
    return 1;
  }
  return 0;
}

/* The last block whose pages start at or before `address`. The caller holds the lock. */
static struct block *block_before(const char *address) {
  word low = 0, high = block_count;
  while (low < high) {
    word middle = (low + high) / 2;
    if (page_of(blocks[middle].start) <= address) low = middle + 1;
    else high = middle;
  }
  return low ? &blocks[low - 1] : 0;
}

/* Start 0 if no block is known there. */
static struct block copy_of_block(const void *address) {
  take(&is_heap_locked);
  struct block *found = block_before(address);
  struct block block = found && (char *)address < guard_of(found) + page_bytes ? *found : (struct block){0};
  give(&is_heap_locked);
  return block;
}

static void forget_older_freed_blocks(void) {
  word kept = 0;
  for (word i = 0; i < block_count; i++)
    if (!blocks[i].is_freed || i >= block_count * 3 / 4) blocks[kept++] = blocks[i];
  block_count = kept;
}

static void note_stack(void **stack) {
  is_checking++;
  backtrace(stack, STACK_DEPTH);
  is_checking--;
}

static char *pattern_start(const struct block *block) {
  return block->start - page_of(block->start) < BYTES_BEFORE ? page_of(block->start) : block->start - BYTES_BEFORE;
}

/* Zeros, or null if there is no guard for it. */
static NOT_INLINED void *guarded_block(size_t bytes, size_t alignment, enum family family) {
  static int has_told;
  struct block block = {.bytes = bytes, .family = family};
  if (bytes > (size_t)(pdbg_heap[1] - pdbg_heap[0]) || alignment > (size_t)page_bytes || alignment & (alignment - 1)) return 0;
  word padded = (bytes + alignment - 1) & -alignment, pages = (padded + page_bytes - 1) & -page_bytes;
  int is_full = live_blocks >= most_live_blocks || allocations >= MOST_ALLOCATIONS;
  if (!is_full) note_stack(block.allocated);
  take(&is_heap_locked);
  is_full |= live_blocks >= most_live_blocks || pages + page_bytes > pdbg_heap[1] - unused_heap;
  if (!is_full && mprotect(unused_heap, pages, PROT_READ | PROT_WRITE) == 0) {
    block.start = unused_heap + pages - padded;
    memset(pattern_start(&block), PATTERN, block.start - pattern_start(&block));
    memset(block.start + bytes, PATTERN, padded - bytes);
    unused_heap += pages + page_bytes;
    if (block_count == MOST_BLOCKS) forget_older_freed_blocks();
    blocks[block_count++] = block;
    live_blocks++, allocations++;
  }
  give(&is_heap_locked);
  if (is_full && !__atomic_exchange_n(&has_told, 1, __ATOMIC_RELAXED))
    report(0, "", "has run out of guards, with %ld blocks alive after %ld allocations: further blocks go unchecked until some are "
           "freed. vm.max_map_count sets that limit.", (long)live_blocks, (long)allocations);
  return block.start;
}

static void close_block(const struct block *block) {
  void *stack[STACK_DEPTH] = {0};
  note_stack(stack);
  take(&is_heap_locked);
  struct block *own = block_before(block->start);
  live_blocks -= !own->is_freed;
  own->is_freed = 1;
  memcpy(own->freed, stack, sizeof stack);
  give(&is_heap_locked);
  if (guard_of(block) > page_of(block->start)) reserve(page_of(block->start), guard_of(block) - page_of(block->start));
}

/* Without the heap's check, the sizes of the user's latest blocks, by their starts. */
enum { SIZES = 1 << 16 };
static struct size { void *start; word bytes; void *site; } sizes[SIZES];

static struct size *size_slot(const void *start) { return &sizes[hash(0, (word)start) % SIZES]; }
