/* Whether a buffer is as large as its call says, and of its type; and whether it stays as it is. */

/* Memory of a GPU cannot be read from here. */
static int may_be_on_device;

static int is_address(word buffer) { return buffer >= FIRST_POINTER; }
static int is_contiguous(const struct datatype *type) { return type->size == type->extent && type->size == type->true_extent; }

/* Gives false if the buffer is too small. `which` tells the two buffers of one call apart. */
static int check_buffer(const struct invocation *call, int which, word buffer, word count, const struct datatype *type) {
  enum { QUESTIONS_OF_ANY_KIND = 8, QUESTIONS = 64 };
  if (!is_address(buffer) || count <= 0 || !type || !type->size || type->has_addresses || type->extent < 0 || type->true_start < 0) return 1;
  word bytes = type->true_start + (count - 1) * type->extent + type->true_extent, room = -1;
  void *allocated[STACK_DEPTH] = {0};
  if (is_in_heap((void *)buffer)) {
    struct block block = copy_of_block((void *)buffer);
    if (block.start && !block.is_freed) room = (word)block.start + block.bytes - buffer;
    memcpy(allocated, block.allocated, sizeof allocated);
  } else if (size_slot((void *)buffer)->start == (void *)buffer) {
    room = size_slot((void *)buffer)->bytes;
    allocated[0] = size_slot((void *)buffer)->site;
  }
  if (room >= 0 && room < bytes) {
    struct question question = {0};
    memcpy(question.stacks[1], allocated, sizeof allocated);
    report(&question, "buffer-too-small", "gives %s %ld of %s, which take %ld bytes, but the block that was allocated at {1} has %ld.",
           call->spec->name, (long)count, type->name, (long)bytes, (long)room);
    return 0;
  }
  struct site *site = call->site;
  int is_larger = bytes > site->asked[which].bytes, is_other = (word)hash(0, buffer) != site->asked[which].buffer;
  if (site->questions >= (is_larger ? QUESTIONS : QUESTIONS_OF_ANY_KIND) || !(is_larger || is_other)) return 1;
  site->questions++;
  /* Its address itself would hide a leak. */
  site->asked[which].buffer = hash(0, buffer);
  if (is_larger) site->asked[which].bytes = bytes;
  struct run basic = type->signature.run_count == 1 ? type->signature.runs[0] : (struct run){0};
  struct question question = {.topic = BUFFER, .numbers = {buffer, bytes, basic.class, basic.size}};
  snprintf(question.text, sizeof question.text, "gives %s %ld of %s", call->spec->name, (long)count, type->name);
  return !ask_for_finding(&question);
}

/* 0 if it cannot be known. */
static uint64_t contents_of(word buffer, word count, const struct datatype *type) {
  enum { LARGEST_PACKED = 1 << 22 };
  static char *packed;
  word bytes = count * type->size;
  const char *start = (char *)buffer + type->true_start;
  if (may_be_on_device || !bytes) return 0;
  if (!is_contiguous(type)) {
    int position = 0;
    if (!packed) packed = allocate(LARGEST_PACKED);
    if (!packed || bytes > LARGEST_PACKED || MPI(Pack, buffer, (int)count, type->handle, packed, LARGEST_PACKED, &position, notes_comm)) return 0;
    start = packed;
  }
  /* Two sums, so that the order counts. */
  uint64_t sum = 0, sums = 0, piece;
  word done = 0;
  for (; done + 8 <= bytes; done += 8) __builtin_memcpy(&piece, start + done, 8), sums += sum += piece ^ piece >> 32;
  for (; done < bytes; done++) sums += sum += start[done];
  return hash(sum, hash(sums, bytes)) | 1;
}
