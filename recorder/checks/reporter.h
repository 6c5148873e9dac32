/* Asks the reporter, a process of pdbg's beside the rank, what only the debug information can tell.
   src/agent/reporter/question.rs has the other side of these records. */

enum { REPORTER = 238, STACK_DEPTH = 14, LABEL_BYTES = 56 };
enum topic { LABEL, CODE, BUFFER, FINDING, LEAK };

struct question {
  word topic, thread;
  word registers[33]; /* by DWARF's numbers, and then the program counter */
  word numbers[4];
  /* Return addresses. The first stack is the finding's place, if not empty. The others replace {1} and {2} in the text. */
  void *stacks[3][STACK_DEPTH];
  char kind[24], text[488];
};

struct answer {
  word numbers[3];
  char bytes[4072]; /* a label; or a finding, of numbers[0] bytes */
};

static int checks_mpi, checks_heap;
static pid_t checked_process;
/* The thread is in the checks' own code, and what that allocates is not the user's. */
THREAD_LOCAL int is_checking;

static void take(char *flag) {
  while (__atomic_test_and_set(flag, __ATOMIC_ACQUIRE)) sched_yield();
}

static void give(char *flag) { __atomic_clear(flag, __ATOMIC_RELEASE); }

/* The agent stops here, and reads the finding. */
EXPORTED NOT_INLINED void pdbg_found(const char *finding, word bytes) { __asm__ volatile("" ::"r"(finding), "r"(bytes) : "memory"); }

static NOT_INLINED int ask(struct question *question, struct answer *answer) {
  static char is_asking;
  ucontext_t context;
  int earlier_error = errno;
  memset(answer->numbers, 0, sizeof answer->numbers);
  answer->bytes[0] = 0;
  if (getpid() != checked_process) return 0;
  getcontext(&context);
#if defined __x86_64__
  static const char order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                               REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  for (size_t i = 0; i < sizeof order; i++) question->registers[i] = context.uc_mcontext.gregs[(int)order[i]];
#elif defined __aarch64__
  memcpy(question->registers, context.uc_mcontext.regs, sizeof question->registers);
#endif
  question->thread = syscall(SYS_gettid);
  take(&is_asking);
  int is_answered = TEMP_FAILURE_RETRY(send(REPORTER, question, sizeof *question, MSG_NOSIGNAL)) > 0 &&
                    TEMP_FAILURE_RETRY(recv(REPORTER, answer, sizeof *answer, 0)) > 0;
  give(&is_asking);
  errno = earlier_error;
  return is_answered;
}

/* Gives whether a new finding has come of it. */
static int ask_for_finding(struct question *question) {
  struct answer answer;
  if (!ask(question, &answer) || !answer.numbers[0]) return 0;
  pdbg_found(answer.bytes, answer.numbers[0]);
  return 1;
}

/* The reporter tells each finding once. A fault in a loop is not worth asking about again and again. */
static int is_repeated(const struct question *question, const char *format) {
  enum { SLOTS = 1 << 12, MOST_TIMES = 16 };
  static struct { uint64_t key, times; } seen[SLOTS];
  uint64_t key = hash((word)format, (word)(current_call ? current_call->site : 0));
  for (int i = 0; i < 3 * STACK_DEPTH; i++) key = hash(key, (word)question->stacks[i / STACK_DEPTH][i % STACK_DEPTH]);
  if (seen[key % SLOTS].key != key) seen[key % SLOTS].key = key, seen[key % SLOTS].times = 0;
  return seen[key % SLOTS].times++ >= MOST_TIMES;
}

/* The text follows the rank's name. `question` has the stacks, if any. A finding without a kind is only a notice. */
__attribute__((format(printf, 3, 4))) static NOT_INLINED void report(struct question *question, const char *kind, const char *format, ...) {
  struct question plain = {0};
  va_list values;
  if (!question) question = &plain;
  if (is_repeated(question, format)) return;
  question->topic = FINDING;
  snprintf(question->kind, sizeof question->kind, "%s", kind);
  va_start(values, format);
  vsnprintf(question->text, sizeof question->text, format, values);
  va_end(values);
  ask_for_finding(question);
}

/* For `report`, of a finding whose place is an earlier call. */
#define AT(site) (&(struct question){.stacks = {{site}}})

static int is_users_code(void *address) {
  enum { MOST_FILES = 1024 };
  static struct { word start, end, is_users; } files[MOST_FILES];
  static int count;
  static char is_adding;
  for (int i = 0, known = __atomic_load_n(&count, __ATOMIC_ACQUIRE); i < known; i++)
    if ((word)address >= files[i].start && (word)address < files[i].end) return files[i].is_users;
  struct answer answer;
  if (count == MOST_FILES || !ask(&(struct question){.topic = CODE, .numbers = {(word)address}}, &answer)) return 0;
  take(&is_adding);
  if (count < MOST_FILES) {
    memcpy(&files[count], answer.numbers, sizeof *files);
    __atomic_store_n(&count, count + 1, __ATOMIC_RELEASE);
  }
  give(&is_adding);
  return answer.numbers[2];
}
