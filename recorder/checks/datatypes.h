/* What a datatype holds, and whether two sides of a transfer agree on that. */

/* Calls the real MPI. Handles are passed as words. */
#define MPI(name, ...) ({ static int (*real)(); if (!real) real = find_symbol("PMPI_" #name, mpi.caller); real(__VA_ARGS__); })

enum { MOST_RUNS = 8, NAME_BYTES = 28, TYPE_SLOTS = 256, DEEPEST_TYPE = 16 };
/* src/agent/reporter/buffers.rs has these too. Types of one class and size pass for each other. */
enum class { UNTYPED, CHARACTER, SIGNED, UNSIGNED, REAL, COMPLEX, LOGICAL };

/* Elements of one basic type in a row. */
struct run {
  unsigned char class, size;
  uint32_t bytes;
};

/* A type's signature repeats its runs. Without any, it is bytes, packed data, or too intricate to compare. */
struct signature {
  struct run runs[MOST_RUNS];
  int run_count;
};

struct datatype {
  word handle, size, extent, true_start, true_extent;
  int is_named;
  /* Its displacements may lead from one variable to another. */
  int has_addresses;
  struct signature signature;
  char name[NAME_BYTES];
};

static struct { word byte, type_null, in_place, status_ignore; int named, status_source, status_bytes; } abi;
static struct datatype datatypes[TYPE_SLOTS];

static void add_run(struct signature *signature, struct run run) {
  struct run *last = signature->run_count > 0 ? &signature->runs[signature->run_count - 1] : 0;
  if (signature->run_count < 0 || !run.bytes) return;
  if (last && last->class == run.class && last->size == run.size && last->bytes + run.bytes > run.bytes) last->bytes += run.bytes;
  else if (signature->run_count == MOST_RUNS || run.class == UNTYPED) signature->run_count = -1;
  else signature->runs[signature->run_count++] = run;
}

static struct signature named_signature(const char *name, word size) {
  static const struct { const char *part; enum class class; } classes[] = {
      {"CHAR", CHARACTER}, {"INT8_T", CHARACTER}, {"UNSIGNED", UNSIGNED}, {"UINT", UNSIGNED}, {"COMPLEX", COMPLEX}, {"FLOAT", REAL},
      {"DOUBLE", REAL}, {"REAL", REAL}, {"BOOL", LOGICAL}, {"LOGICAL", LOGICAL}, {"INT", SIGNED}, {"LONG", SIGNED},
      {"SHORT", SIGNED}, {"OFFSET", SIGNED}, {"COUNT", SIGNED}};
  struct signature signature = {0};
  enum class class = UNTYPED;
  for (size_t i = 0; !class && !strncmp(name, "MPI_", 4) && i < sizeof classes / sizeof *classes; i++)
    if (strstr(name, classes[i].part)) class = classes[i].class;
  /* The pairs of MPI_MAXLOC. */
  const char *last_word = strrchr(name, '_');
  int has_index = class && last_word != name + 3 && !strcmp(last_word, "_INT") && !strstr(name, "LONG_LONG");
  word first = has_index ? size - (word)sizeof(int) : size;
  add_run(&signature, (struct run){class, name[4] == '2' ? first / 2 : first, first});
  if (has_index) add_run(&signature, (struct run){SIGNED, sizeof(int), sizeof(int)});
  return signature;
}

/* Of `handle` alone: its integers, addresses and types. False for one that was made with large counts. */
static int read_envelope(word handle, int counts[3], int *combiner) {
  static int (*large)(), is_known;
  word wide[4] = {0};
  if (!is_known) large = find_symbol("PMPI_Type_get_envelope_c", mpi.caller), is_known = 1;
  if (large) large(handle, &wide[0], &wide[1], &wide[2], &wide[3], combiner);
  return !wide[2] && MPI(Type_get_envelope, handle, &counts[0], &counts[1], &counts[2], combiner) == 0;
}

static struct datatype read_datatype(word handle, int depth);

static void add_part(struct signature *whole, const struct datatype *part, word count) {
  const struct signature *own = &part->signature;
  word period = 0, bytes = count * part->size;
  for (int i = 0; i < own->run_count; i++) period += own->runs[i].bytes;
  if (bytes && (own->run_count <= 0 || bytes > UINT32_MAX)) whole->run_count = -1;
  else if (own->run_count == 1) add_run(whole, (struct run){own->runs[0].class, own->runs[0].size, bytes});
  else
    for (; bytes > 0 && whole->run_count >= 0; bytes -= period)
      for (int i = 0; i < own->run_count; i++) add_run(whole, own->runs[i]);
}

static void read_contents(struct datatype *type, const int counts[3], int depth) {
  size_t bytes = (1ul + counts[0] + counts[1] + counts[2]) * sizeof(word);
  word *addresses = allocate(bytes), *parts = addresses + counts[1];
  int *integers = (int *)(parts + counts[2]);
  if (!addresses) return;
  MPI(Type_get_contents, type->handle, counts[0], counts[1], counts[2], integers, addresses, parts);
  /* Only a resized type has addresses and no integers. */
  type->has_addresses = counts[0] && counts[1];
  for (int i = 0; i < counts[2]; i++) {
    word handle = handle_at((word)parts, i);
    struct datatype part = read_datatype(handle, depth + 1);
    type->has_addresses |= part.has_addresses;
    if (counts[2] == 1) type->signature = part.signature;
    else add_part(&type->signature, &part, integers[1 + i]);
    size_t used = strlen(type->name);
    const char *short_name = part.name + (strncmp(part.name, "MPI_", 4) ? 0 : 4);
    if (counts[2] > 1 && used + strlen(short_name) + 3 < NAME_BYTES)
      snprintf(type->name + used - !!used, NAME_BYTES - used, "%s%.20s}", used ? ", " : "{", short_name);
    if (!type->name[0]) snprintf(type->name, NAME_BYTES, part.is_named ? "type with %.17s" : "%s", part.name);
    if (!part.is_named) MPI(Type_free, &handle);
  }
  munmap(addresses, bytes);
}

static struct datatype read_datatype(word handle, int depth) {
  struct datatype type = {.handle = handle, .has_addresses = 1};
  char name[256] = {0};
  int counts[3], combiner, length;
  word start;
  MPI(Type_size_x, handle, &type.size);
  MPI(Type_get_extent, handle, &start, &type.extent);
  MPI(Type_get_true_extent, handle, &type.true_start, &type.true_extent);
  if (!read_envelope(handle, counts, &combiner) || depth > DEEPEST_TYPE) return type;
  /* Fortran's parameterised types have no parts, and may not be freed either. */
  type.is_named = combiner == abi.named || !counts[2];
  if (type.is_named) {
    MPI(Type_get_name, handle, name, &length);
    snprintf(type.name, NAME_BYTES, "%.27s", name);
    type.signature = named_signature(name, type.size);
    type.has_addresses = 0;
  } else {
    read_contents(&type, counts, depth);
  }
  return type;
}

static struct datatype *slot_of_type(word handle) { return &datatypes[hash(0, handle) % TYPE_SLOTS]; }

/* Null for what MPI itself will refuse. It is good until the next call. */
static const struct datatype *datatype_of(word argument) {
  word handle = handle_of(argument);
  if (handle < FIRST_POINTER || handle == abi.type_null) return 0;
  if (slot_of_type(handle)->handle != handle) *slot_of_type(handle) = read_datatype(handle, 0);
  return slot_of_type(handle);
}

/* Over the first `bytes` of both. */
static int signatures_agree(const struct signature *one, const struct signature *other, word bytes) {
  if (one->run_count <= 0 || other->run_count <= 0) return 1;
  word left[2] = {one->runs[0].bytes, other->runs[0].bytes};
  for (int at[2] = {0, 0}, steps = 0; bytes > 0 && steps < 4 * MOST_RUNS * MOST_RUNS; steps++) {
    const struct run *ours = &one->runs[at[0]], *theirs = &other->runs[at[1]];
    if (ours->class != theirs->class || ours->size != theirs->size) return 0;
    if (one->run_count == 1) left[0] = bytes;
    if (other->run_count == 1) left[1] = bytes;
    word common = left[0] < left[1] ? left[0] : left[1];
    bytes -= common;
    if (!(left[0] -= common)) left[0] = one->runs[at[0] = (at[0] + 1) % one->run_count].bytes;
    if (!(left[1] -= common)) left[1] = other->runs[at[1] = (at[1] + 1) % other->run_count].bytes;
  }
  return 1;
}
