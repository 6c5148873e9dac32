/* Whether one-sided calls stand inside an epoch. */

enum { MOST_WINDOWS = 256 };

static struct window {
  word handle;
  int is_fenced, is_started;
  /* The first call since the last fence that only a fence can complete. */
  const char *open_call;
  void *open_site;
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
