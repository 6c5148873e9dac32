/* The pending operations, to be found by their requests. The caller holds the lock. */

enum { REQUEST_BUCKETS = 1 << 14 };

static struct operation *request_buckets[REQUEST_BUCKETS];
static struct operation *free_operations;

static struct operation *new_operation(void) {
  struct operation *operation = free_operations;
  if (!operation) return add_row(&ledger.operations, sizeof *operation);
  free_operations = operation->next;
  return operation;
}

static void activate(struct operation *operation) {
  operation->is_active = 1;
  int is_message = operation->kind > NOTHING && operation->kind < COLLECTIVE;
  if (is_message && operation->comm != UNKNOWN_COMM) operation->number = count_message(operation);
}

static struct operation **bucket_of(word request) { return &request_buckets[hash(0, request) % REQUEST_BUCKETS]; }

static struct operation *find_request(word request) {
  struct operation *operation = *bucket_of(request);
  while (operation && operation->request != request) operation = operation->next;
  return operation;
}

/* An older operation of this request is complete: the thread that waited for it is about to drop it. */
static void add_request(struct operation *operation, word request) {
  operation->request = request;
  operation->next = *bucket_of(request);
  *bucket_of(request) = operation;
}

static void drop_operation(struct operation *operation) {
  if (operation->request) {
    struct operation **link = bucket_of(operation->request);
    while (*link != operation) link = &(*link)->next;
    *link = operation->next;
  }
  operation->kind = FREE;
  operation->request = 0;
  operation->next = free_operations;
  free_operations = operation;
}
