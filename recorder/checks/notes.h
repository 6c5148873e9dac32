/* What a rank tells another about its side of a transfer. */

enum { SITE_SLOTS = 1 << 12 };

/* One place in the code that calls MPI. */
struct site {
  void *address;
  char label[LABEL_BYTES]; /* its file and line */
  /* How often the debug information was asked about its buffers, and about the last two of them. */
  int questions;
  struct { word buffer, bytes; } asked[2];
  /* A wait for its receiver was given up. */
  int is_unsynchronised;
};

/* The call in hand. */
struct invocation {
  const struct wrapper *wrapper;
  const struct spec *spec;
  const word *arguments;
  struct site *site;
};

struct note {
  word comm, count, bytes;
  int rank, tag;
  struct signature signature;
  char call[NAME_BYTES], type[NAME_BYTES], label[LABEL_BYTES];
};

/* A copy of MPI_COMM_WORLD for the notes. */
static word notes_comm;
/* A thread holds it, but for its pauses while it waits. */
static char are_checks_locked;

static void lock_checks(void) {
  if (ledger.is_multiple) take(&are_checks_locked);
}

static void unlock_checks(void) { give(&are_checks_locked); }

static int call_unlocked(const struct invocation *call) {
  unlock_checks();
  int error = call_real(call->wrapper, call->arguments);
  lock_checks();
  return error;
}

static struct site *site_at(void *address) {
  static struct site sites[SITE_SLOTS];
  struct site *site = &sites[hash(0, (word)address) % SITE_SLOTS];
  for (int tries = 0; tries < 8 && site->address && site->address != address; tries++) site = &sites[(site - sites + 1) % SITE_SLOTS];
  if (site->address == address) return site;
  struct answer answer;
  ask(&(struct question){.topic = LABEL, .stacks = {{address}}}, &answer);
  *site = (struct site){address};
  snprintf(site->label, LABEL_BYTES, "%.55s", answer.bytes);
  return site;
}

static struct comm *comm_of(word argument) {
  lock();
  struct comm *comm = find_comm(handle_of(argument));
  unlock();
  return comm;
}

static word count_at(const struct invocation *call, int position) {
  return call->spec->has_large_counts ? call->arguments[position] : (int)call->arguments[position];
}

/* `type` may be null. */
static void write_note(struct note *note, const struct invocation *call, const struct comm *comm, word count, const struct datatype *type) {
  *note = (struct note){.comm = comm->id, .count = count, .rank = ledger.rank};
  strncpy(note->call, call->spec->name, NAME_BYTES - 1);
  memcpy(note->label, call->site->label, LABEL_BYTES);
  if (!type) return;
  note->bytes = count * type->size;
  note->signature = type->signature;
  memcpy(note->type, type->name, NAME_BYTES);
}

/* The tag of the notes of a communicator's messages with one tag. Every MPI of today allows 23 bits. */
static int tag_of_note(word comm, word tag) { return hash(hash(2, comm), tag) % (1 << 23); }

/* Gives the kind of finding, or null. A receive may have room to spare. */
static const char *disagreement(const struct note *sent, const struct note *received, int may_be_shorter) {
  word common = sent->bytes < received->bytes ? sent->bytes : received->bytes;
  if (!signatures_agree(&sent->signature, &received->signature, common)) return "type-mismatch";
  return sent->bytes > received->bytes || (sent->bytes < received->bytes && !may_be_shorter) ? "count-mismatch" : 0;
}

static void compare_transfer(void *site, const struct note *sent, const struct note *received, int may_be_shorter) {
  const char *kind = disagreement(sent, received, may_be_shorter);
  if (kind)
    report(AT(site), kind, "expects %ld of %s in %s, but rank %d sends %ld of %s in %s (%s).", (long)received->count, received->type,
           received->call, sent->rank, (long)sent->count, sent->type, sent->call, sent->label);
}
