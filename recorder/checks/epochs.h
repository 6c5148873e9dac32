/* Whether one-sided calls stand inside an epoch, and their buffers are right. */

enum { MOST_WINDOWS = 256 };

static struct window {
  word handle;
  int is_fenced, is_started;
  /* The first call since the last fence that only a fence can complete. */
  const char *open_call;
  void *open_site;
  /* The last call that has only read its buffer, which must stay as it is until the next call on the window. */
  struct { const char *call; void *site; word start, bytes; uint64_t contents; } origin;
} windows[MOST_WINDOWS];

/* Null if there is no room for it. */
static struct window *window_of(word handle) {
  struct window *spare = 0;
  for (struct window *window = windows; window < windows + MOST_WINDOWS; window++) {
    if (window->handle == handle) return window;
    if (!window->handle && !spare) spare = window;
  }
  if (spare) *spare = (struct window){handle};
  return spare;
}

static struct operation *lock_on(const struct comm *known, word target) {
  lock();
  struct operation *claim = window_locks;
  while (claim && !is_claim_on(claim, known, target)) claim = claim->next;
  unlock();
  return claim;
}

/* Of the calls with one buffer, whose count and datatype at the target come after the displacement. */
static void check_origin(const struct invocation *call, struct window *window) {
  const word *arguments = call->arguments;
  const char *name = call->spec->name;
  struct note origin, target;
  const struct datatype *type = datatype_of(arguments[6]);
  struct comm none = {0};
  if (!type) return;
  write_note(&target, call, &none, count_at(call, 5), type);
  if (!(type = datatype_of(arguments[2]))) return;
  write_note(&origin, call, &none, count_at(call, 1), type);
  int reads = !strcmp(name, "MPI_Get") || !strcmp(name, "MPI_Rget");
  const char *kind = reads ? disagreement(&target, &origin, 1) : disagreement(&origin, &target, 1);
  if (kind) report(0, kind, "gives %s %ld of %s here, but %ld of %s at the target.", name, (long)origin.count, origin.type, (long)target.count, target.type);
  /* A call with a request is completed by that. */
  if (!check_buffer(call, 0, arguments[0], origin.count, type) || reads || name[4] == 'R' || !is_contiguous(type) || origin.count < 0) return;
  window->origin = (__typeof__(window->origin)){name, call->site->address, arguments[0] + type->true_start, origin.bytes, contents_of(arguments[0], origin.count, type)};
}

static void check_origin_unchanged(struct window *window) {
  if (window->origin.contents && window->origin.contents != contents_of(window->origin.start, window->origin.bytes, datatype_of(abi.byte)))
    report(&(struct question){.stacks = {{0}, {window->origin.site}}}, "buffer-modified", "has changed the buffer of %s ({1}) before that was complete.", window->origin.call);
  window->origin.contents = 0;
}

static void check_epoch(const struct invocation *call) {
  /* MPI_MODE_NOSUCCEED */
  int ends_epochs = mpi.has_pointers ? 16 : 16384, is_free = call->spec->shape == FREES_COMM;
  const struct spec *spec = call->spec;
  const char *name = spec->name;
  word handle = is_free ? handle_at(call->arguments[0], 0) : handle_of(call->arguments[spec->comm]);
  struct comm *known = comm_of(handle);
  struct window *window = known || is_free ? window_of(handle) : 0;
  int target = spec->has_all_targets ? ANY : call->arguments[spec->peer];
  if (!window) return;
  check_origin_unchanged(window);
  if (spec->shape == USES_WINDOW && spec->comm >= 7 && spec->comm <= 8 && target != mpi.proc_null) check_origin(call, window);
  if (is_free) {
    if (window->open_call)
      report(AT(window->open_site), "window-misuse", "calls %s after the window's last fence: MPI_Win_free (%s) comes before anything completes it.", window->open_call, call->site->label);
    window->handle = 0;
  } else if (!strcmp(name, "MPI_Win_fence")) {
    window->is_fenced = !(call->arguments[0] & ends_epochs), window->open_call = 0;
  } else if (!strcmp(name, "MPI_Win_start") || !strcmp(name, "MPI_Win_complete")) {
    if (name[8] == 'c' && !window->is_started) report(0, "window-misuse", "calls MPI_Win_complete without MPI_Win_start.");
    window->is_started = name[8] == 's';
  } else if ((!spec->has_all_targets && target == mpi.proc_null) || lock_on(known, target)) {
    return;
  } else if (spec->shape == UNLOCKS || spec->shape == FLUSHES) {
    report(0, "window-misuse", "calls %s without holding a lock there.", name);
  } else if (!window->is_started && !window->is_fenced) {
    report(0, "window-misuse", "calls %s on rank %d of a window outside any epoch: no MPI_Win_fence, MPI_Win_lock of that rank or MPI_Win_start is open.", name, target);
  } else if (!window->is_started && !window->open_call) {
    window->open_call = name, window->open_site = call->site->address;
  }
}
