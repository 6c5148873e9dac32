/* The checks make a send wait for its receive, and a collective for all of its ranks, as MPI is allowed to. A program that
   cannot go on then works only by luck. So ranks that wait for long compare what they wait for, and are let go.

   A round of that ends only when every rank has joined it. If all stay in their waits through several rounds, nothing moves. */

enum { MILLISECOND = 1000000, BETWEEN_ROUNDS = 60 * MILLISECOND, STILL_ROUNDS = 3, EVERYONE = -2 };
/* A rank that waits outside the checks, as in MPI_Win_fence, joins no round. */
static const word LONGEST_OWN_WAIT = 10000l * MILLISECOND;

/* What a rank tells the others in a round. */
struct stall {
  int rounds;   /* that it has joined in this wait */
  int peer;     /* a rank of MPI_COMM_WORLD, ANY, or EVERYONE of a collective */
  int receives; /* else it sends */
  word comm, tag; /* for a collective, its number */
  char call[NAME_BYTES], label[LABEL_BYTES];
};

struct wait {
  struct stall stall;
  word bytes, polls, last_time, waited, next_round, round;
};

static struct stall own_stall, *stalls;
static word round_request, rounds_begun;
static int has_own_threads;

/* Those of MPI itself and of a BLAS make no MPI calls. */
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
  Dl_info info;
  if (!outer_frame && !(dladdr(start, &info) && strstr(info.dli_fname, "blas"))) has_own_threads = 1;
  return NEXT(pthread_create, __typeof__(&pthread_create))(thread, attributes, start, argument);
}

static word now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static struct wait begin_wait(const struct invocation *call, word comm, word peer, word tag) {
  struct wait wait = {.stall = {.comm = comm, .peer = peer, .tag = tag}};
  strncpy(wait.stall.call, call->spec->name, NAME_BYTES - 1);
  memcpy(wait.stall.label, call->site->label, LABEL_BYTES);
  return wait;
}

static void join_round(struct stall stall) {
  own_stall = stall;
  rounds_begun++;
  MPI(Iallgather, &own_stall, (int)sizeof own_stall, abi.byte, stalls, (int)sizeof own_stall, abi.byte, notes_comm, &round_request);
}

/* One pause of a thread that waits. Gives whether the whole job has just been shown to stand still; `stalls` then says how. */
static int pause_in(struct wait *wait) {
  enum { POLLS_BETWEEN_CLOCKS = 64, LONGEST_STEP = 50 * MILLISECOND, NANOSECONDS_A_BYTE = 50 };
  if (unresolved) resolve_receives();
  unlock_checks();
  if (wait->waited > MILLISECOND) sched_yield();
  lock_checks();
  if (++wait->polls % POLLS_BETWEEN_CLOCKS && wait->waited <= MILLISECOND) return 0;
  /* The time for which a debugger has stopped it does not count. */
  word time = now(), step = wait->last_time ? time - wait->last_time : 0;
  wait->waited += step < LONGEST_STEP ? step : LONGEST_STEP;
  wait->last_time = time;
  /* Another thread may yet send what everyone waits for. */
  if (ledger.is_multiple && has_own_threads) return 0;
  if (wait->waited < wait->next_round + BETWEEN_ROUNDS + wait->bytes * NANOSECONDS_A_BYTE) return 0;
  if (!round_request) {
    wait->stall.rounds++;
    join_round(wait->stall);
    wait->round = rounds_begun;
    return 0;
  }
  int is_over = 0, is_still = wait->round == rounds_begun;
  MPI(Test, &round_request, &is_over, abi.status_ignore);
  if (!is_over) return 0;
  round_request = 0;
  wait->next_round = wait->waited + (wait->stall.rounds > 2 * STILL_ROUNDS ? wait->waited / 2 : 0);
  for (word rank = 0; rank < ledger.size; rank++) is_still &= stalls[rank].rounds >= STILL_ROUNDS;
  return is_still;
}

static int is_same_collective(const struct stall *one, const struct stall *other) {
  return one->peer == EVERYONE && other->peer == EVERYONE && one->comm == other->comm && one->tag == other->tag;
}

/* Whether a rank, in the end, waits for this one. Those that wait for any rank, or in a collective, are taken to. */
static int leads_back(word rank) {
  for (word steps = 0; steps < ledger.size && rank != ledger.rank; steps++) {
    if (stalls[rank].peer < 0) return !is_same_collective(&stalls[rank], &own_stall);
    rank = stalls[rank].peer;
  }
  return rank == ledger.rank;
}

/* Every rank must have begun the same rounds before MPI ends. */
static void end_rounds(void) {
  word *begun = allocate(ledger.size * sizeof(word)), most = 0;
  if (!begun) return;
  MPI(Allgather, &rounds_begun, (int)sizeof(word), abi.byte, begun, (int)sizeof(word), abi.byte, mpi.world);
  for (word rank = 0; rank < ledger.size; rank++) most = begun[rank] > most ? begun[rank] : most;
  while (round_request || rounds_begun < most) {
    if (!round_request) join_round((struct stall){0});
    MPI(Wait, &round_request, abi.status_ignore);
    round_request = 0;
  }
}
