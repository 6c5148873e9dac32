/* The transfers under way. Beside each message goes a note, by a synchronous send: its arrival tells the receiver what was
   sent, and its completion tells the sender that the receive has begun. */

enum { PENDING_BUCKETS = 1 << 14, POOL = 256 };
enum role { SENDER, RECEIVER, VOTER };

struct ballot {
  struct note note;
  int root, votes;
  char op[16];
};

struct pending {
  struct pending *next, *previous, *next_in_bucket, *next_unresolved;
  enum role role;
  word request, note_request; /* the program's, and the checks' own; 0 for none */
  void *site;
  struct comm *comm;
  int peer, tag; /* a rank of its communicator; either may be ANY until the message has come */
  int is_persistent, is_active, awaits_receiver, is_unresolved, is_reported;
  /* The program is done with it; or has freed its request, which the checks keep until they are done too. */
  int is_left, is_freed;
  int may_be_shorter, given_peer, given_tag;
  word buffer, count, type, start, end;
  uint64_t contents;
  struct ballot own, other;
};

/* From the oldest on. */
static struct pending all_pending = {&all_pending, &all_pending}, left_pending = {&left_pending, &left_pending};
static struct pending *pending_buckets[PENDING_BUCKETS], *free_pending;
/* The receives whose notes are not asked for yet, in their order: those with a wildcard, and those behind one. */
static struct pending *unresolved, **unresolved_end = &unresolved;
/* Messages and notes may be out of step, so none are compared any more. */
static int are_notes_unreliable;

static void unlink_pending(struct pending *pending) {
  pending->previous->next = pending->next;
  pending->next->previous = pending->previous;
}

static void append_pending(struct pending *list, struct pending *pending) {
  pending->previous = list->previous, pending->next = list;
  list->previous = list->previous->next = pending;
}

/* Its notes are yet to be written. */
static struct pending *new_pending(enum role role, const struct invocation *call, struct comm *comm) {
  struct pending *pool = free_pending ? 0 : allocate(POOL * sizeof *pool);
  for (int i = 0; pool && i < POOL; i++) pool[i].next = free_pending, free_pending = &pool[i];
  struct pending *pending = free_pending;
  if (!pending) abort();
  free_pending = pending->next;
  memset(pending, 0, __builtin_offsetof(struct pending, own));
  pending->role = role, pending->site = call->site->address, pending->comm = comm;
  append_pending(&all_pending, pending);
  return pending;
}

static struct pending **bucket_of_pending(word request) { return &pending_buckets[hash(0, request) % PENDING_BUCKETS]; }

static struct pending *pending_of(word request) {
  struct pending *pending = *bucket_of_pending(request);
  while (pending && pending->request != request) pending = pending->next_in_bucket;
  return pending;
}

static void forget_request(struct pending *pending) {
  struct pending **link = bucket_of_pending(pending->request);
  while (*link && *link != pending) link = &(*link)->next_in_bucket;
  if (*link) *link = pending->next_in_bucket;
}

static int succeed(void) { return 0; }

static void set_handle(word place, word handle) {
  if (mpi.has_pointers) *(word *)place = handle;
  else *(uint32_t *)place = handle;
}

/* MPI gives one handle to all requests that are complete at once, so such a one is replaced by one of its own. */
static void keep_request(struct pending *pending, word place) {
  if (is_spent(handle_at(place, 0))) {
    MPI(Grequest_start, succeed, succeed, succeed, (void *)0, place);
    MPI(Grequest_complete, handle_at(place, 0));
  }
  pending->request = handle_at(place, 0);
  pending->next_in_bucket = *bucket_of_pending(pending->request);
  *bucket_of_pending(pending->request) = pending;
}

static void drop_pending(struct pending *pending) {
  unlink_pending(pending);
  pending->buffer = pending->start = pending->end = 0;
  pending->next = free_pending;
  free_pending = pending;
}

static int is_complete(word request, int status[8]) {
  int flag = 0;
  return MPI(Request_get_status, request, &flag, status) || flag;
}

static int is_note_done(struct pending *pending) {
  int flag = 1;
  if (pending->note_request) MPI(Test, &pending->note_request, &flag, abi.status_ignore);
  if (flag) pending->note_request = 0;
  return flag && !pending->is_unresolved;
}

static void send_note(struct pending *pending) {
  MPI(Issend, &pending->own.note, (int)sizeof(struct note), abi.byte, (int)world_rank(pending->comm, pending->peer),
      tag_of_note(pending->own.note.comm, pending->own.note.tag = pending->tag), notes_comm, &pending->note_request);
}

static void ask_for_note(struct pending *pending) {
  word sender = pending->comm->id == pending->own.note.comm ? world_rank(pending->comm, pending->peer) : -1;
  pending->other.note.call[0] = 0;
  are_notes_unreliable |= sender < 0;
  if (sender >= 0)
    MPI(Irecv, &pending->other.note, (int)sizeof(struct note), abi.byte, (int)sender, tag_of_note(pending->own.note.comm, pending->tag),
        notes_comm, &pending->note_request);
}

static int may_be_equal(int one, int other) { return one == other || one == ANY || other == ANY; }
static int has_wildcard(const struct pending *pending) { return pending->peer == ANY || pending->tag == ANY; }

/* The first unresolved receive before `pending` that may take a message which that could. */
static struct pending *rival_of(const struct pending *pending) {
  for (struct pending *earlier = unresolved; earlier && earlier != pending; earlier = earlier->next_unresolved)
    if (earlier->comm == pending->comm && may_be_equal(earlier->peer, pending->peer) && may_be_equal(earlier->tag, pending->tag)) return earlier;
  return 0;
}

/* Notes are asked for in the order in which MPI has matched their messages. */
static void queue_receive(struct pending *pending) {
  pending->is_unresolved = has_wildcard(pending) || rival_of(pending);
  pending->next_unresolved = 0;
  if (pending->is_unresolved) *unresolved_end = pending, unresolved_end = &pending->next_unresolved;
  else ask_for_note(pending);
}

static void unqueue_receive(struct pending *pending) {
  struct pending **link = &unresolved;
  while (*link != pending) link = &(*link)->next_unresolved;
  if (!(*link = pending->next_unresolved)) unresolved_end = link;
  pending->is_unresolved = 0;
}

static void resolve_receives(void) {
  for (struct pending *pending = unresolved, *next; pending; pending = next) {
    int status[8], was_cancelled = 0;
    next = pending->next_unresolved;
    struct pending *rival = rival_of(pending);
    if (rival && rival->peer == pending->peer && rival->tag == pending->tag) continue;
    if (has_wildcard(pending)) {
      if (!is_complete(pending->request, status)) continue;
      MPI(Test_cancelled, status, &was_cancelled);
      pending->peer = status[abi.status_source], pending->tag = status[abi.status_source + 1];
      if (!was_cancelled && rival_of(pending)) continue;
    } else if (rival) {
      continue;
    }
    unqueue_receive(pending);
    if (!was_cancelled) ask_for_note(pending);
  }
}
