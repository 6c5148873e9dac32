/* Stands before malloc and new. Only what the user's own code asks for is checked. */

#define CALLER __builtin_return_address(0)

static int is_checked(void *caller) { return (checks_heap || checks_mpi) && !is_checking && is_users_code(caller); }

static void *guarded(size_t bytes, size_t alignment, enum family family, void *caller) {
  if (!checks_heap || !is_checked(caller)) return 0;
  return guarded_block(bytes, alignment < MALLOC_ALIGNMENT ? MALLOC_ALIGNMENT : alignment, family);
}

static void *sized(void *start, size_t bytes, void *caller) {
  if (start && checks_mpi && !checks_heap && is_checked(caller)) *size_slot(start) = (struct size){start, bytes, caller};
  return start;
}

static void forget_size(void *start) {
  if (checks_mpi && !checks_heap && size_slot(start)->start == start) size_slot(start)->start = 0;
}

static void check_not_pending(void *start, word bytes, void *caller);

/* Gives whether that is all there is to do. */
static int frees_here(void *address, enum family family, void *caller) {
  if (!address) return 1;
  if (checks_mpi && size_slot(address)->start == address) check_not_pending(address, size_slot(address)->bytes, caller);
  forget_size(address);
  if (!is_in_heap(address)) return checks_heap && is_checked(caller) && is_no_block(address);
  int earlier_error = errno;
  struct block block = copy_of_block(address);
  if (block.start == address) check_not_pending(address, block.bytes, caller);
  /* A library may free with free what its header has made with new. */
  if (check_free(&block, address, is_checked(caller) ? family : block.family)) close_block(&block);
  errno = earlier_error;
  return 1;
}

EXPORTED void *malloc(size_t bytes) { return guarded(bytes, 1, BY_MALLOC, CALLER) ?: sized(NEXT(malloc, void *(*)(size_t))(bytes), bytes, CALLER); }

EXPORTED void free(void *address) {
  /* dlsym frees the text of an earlier error, which is then lost. */
  THREAD_LOCAL volatile int is_looking_up;
  if (is_looking_up || frees_here(address, BY_MALLOC, CALLER)) return;
  is_looking_up = 1;
  void (*next)(void *) = NEXT(free, void (*)(void *));
  is_looking_up = 0;
  next(address);
}

EXPORTED void *calloc(size_t count, size_t each) {
  /* Before glibc 2.34, dlsym calls this, and does without the memory. */
  THREAD_LOCAL volatile int is_looking_up;
  size_t bytes;
  if (is_looking_up) return 0;
  is_looking_up = 1;
  void *(*next)(size_t, size_t) = NEXT(calloc, void *(*)(size_t, size_t));
  is_looking_up = 0;
  if (__builtin_mul_overflow(count, each, &bytes)) return next(count, each);
  return guarded(bytes, 1, BY_MALLOC, CALLER) ?: sized(next(count, each), bytes, CALLER);
}

EXPORTED void *realloc(void *address, size_t bytes) {
  if (address && !is_in_heap(address)) {
    forget_size(address);
    return sized(NEXT(realloc, void *(*)(void *, size_t))(address, bytes), bytes, CALLER);
  }
  void *moved = 0;
  if (bytes || !address) moved = guarded(bytes, 1, BY_MALLOC, CALLER) ?: sized(NEXT(malloc, void *(*)(size_t))(bytes), bytes, CALLER);
  if (!address || (bytes && !moved)) return moved;
  struct block block = copy_of_block(address);
  if (moved && block.start == address && !block.is_freed) memcpy(moved, address, (size_t)block.bytes < bytes ? (size_t)block.bytes : bytes);
  frees_here(address, BY_MALLOC, CALLER);
  return moved;
}

EXPORTED int posix_memalign(void **start, size_t alignment, size_t bytes) {
  void *block = alignment >= sizeof(void *) ? guarded(bytes, alignment, BY_MALLOC, CALLER) : 0;
  return block ? (*start = block, 0) : NEXT(posix_memalign, int (*)(void **, size_t, size_t))(start, alignment, bytes);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes) {
  return guarded(bytes, alignment, BY_MALLOC, CALLER) ?: NEXT(aligned_alloc, void *(*)(size_t, size_t))(alignment, bytes);
}

EXPORTED size_t malloc_usable_size(void *address) {
  return is_in_heap(address) ? (size_t)copy_of_block(address).bytes : NEXT(malloc_usable_size, size_t (*)(void *))(address);
}

/* The C++ library may have come in by dlopen, so its own are found through their caller. */
#define CXX_NEXT(symbol, type) ({ static void *next; if (!next) next = find_symbol(#symbol, CALLER); (type)next; })
#define NEW(symbol, family) \
  EXPORTED void *symbol(size_t bytes) { \
    void *block = guarded(bytes, 1, family, CALLER); \
    if (block) return block; \
    void *(*next)(size_t) = CXX_NEXT(symbol, void *(*)(size_t)); \
    return sized(next ? next(bytes) : NEXT(malloc, void *(*)(size_t))(bytes), bytes, CALLER); \
  }
#define DELETE(symbol, family) \
  EXPORTED void symbol(void *address, size_t bytes) { \
    if (frees_here(address, family, CALLER)) return; \
    void (*next)(void *, size_t) = CXX_NEXT(symbol, void (*)(void *, size_t)); \
    next ? next(address, bytes) : NEXT(free, void (*)(void *))(address); \
  }
NEW(_Znwm, BY_NEW)
NEW(_Znam, BY_NEW_ARRAY)
DELETE(_ZdlPv, BY_NEW)
DELETE(_ZdlPvm, BY_NEW)
DELETE(_ZdaPv, BY_NEW_ARRAY)
DELETE(_ZdaPvm, BY_NEW_ARRAY)
