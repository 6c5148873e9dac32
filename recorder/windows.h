/* The locks on windows that a rank has asked for. MPI may take one later, so a claim proves nothing by itself.
   The caller holds the recorder's lock. */

static struct operation *window_locks;

static void keep_window_lock(struct operation *claim) {
  claim->next = window_locks;
  window_locks = claim;
}

static int is_claim_on(const struct operation *claim, const struct comm *window, word target) {
  return window && claim->comm == window->id && (target == ANY || claim->peer == ANY || claim->peer == target);
}

static void drop_window_locks(const struct comm *window, word target) {
  for (struct operation **link = &window_locks, *claim; (claim = *link);) {
    if (is_claim_on(claim, window, target)) {
      *link = claim->next;
      drop_operation(claim);
    } else {
      link = &claim->next;
    }
  }
}
