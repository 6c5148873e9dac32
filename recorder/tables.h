/* Tables that grow, and the lock that guards them all. */

enum { FIRST_CAPACITY = 32 };

#define ROWS(type, table) ((struct type *)((table) + 1))
#define FOR_EACH_ROW(type, row, newest) \
  for (struct table *table = (newest); table; table = table->older) \
    for (struct type *row = ROWS(type, table); row < ROWS(type, table) + table->used; row++)

static char is_locked;

static void lock(void) {
  while (ledger.is_multiple && __atomic_test_and_set(&is_locked, __ATOMIC_ACQUIRE)) sched_yield();
}

static void unlock(void) { __atomic_clear(&is_locked, __ATOMIC_RELEASE); }

/* Zeros, or null. Not from malloc: the program's heap stays as it would be without the recorder. */
static void *allocate(size_t bytes) {
  void *memory = mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? 0 : memory;
}

static size_t table_bytes(word capacity, size_t row_bytes) { return sizeof(struct table) + capacity * row_bytes; }

/* Twice as large as `smaller`, which may be null. */
static struct table *new_table(const struct table *smaller, size_t row_bytes) {
  word capacity = smaller ? 2 * smaller->capacity : FIRST_CAPACITY;
  struct table *table = allocate(table_bytes(capacity, row_bytes));
  if (table) table->capacity = capacity;
  else ledger.is_miscounted = 1;
  return table;
}

/* pdbg may stop the rank at any instruction, so a table is whole before the ledger points to it. */
static void publish(struct table **place, struct table *table) { __atomic_store_n(place, table, __ATOMIC_RELEASE); }

/* Rows never move: a full table gets a larger one beside it. */
static NOT_INLINED void *add_row(struct table **newest, size_t row_bytes) {
  if (!*newest || (*newest)->used == (*newest)->capacity) {
    struct table *table = new_table(*newest, row_bytes);
    if (!table) return 0;
    table->older = *newest;
    publish(newest, table);
  }
  return (char *)(*newest + 1) + (*newest)->used++ * row_bytes;
}

static uint64_t hash(uint64_t seed, uint64_t value) {
  uint64_t product = (seed ^ value) * 0x9e3779b97f4a7c15u;
  return product ^ product >> 32;
}
