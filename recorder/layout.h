/* What the recorder keeps in a rank's memory: the one definition of it.

   A job may run for days while pdbg is upgraded, so the layout describes itself. Every field is one
   word, the ledger points to a text that names each record's fields in their order, and pdbg looks
   fields up by name. The library's ELF entry point is the ledger's address.

   Fields and records may be added anywhere: pdbg reads a field that an older recorder lacks as 0.
   Renaming a field, or changing what it or a constant means, needs a new LAYOUT_VERSION, and pdbg
   must go on reading the earlier ones. */
#include <stdint.h>

typedef int64_t word;

#define LAYOUT_MARK 0x6365722d67626470 /* "pdbg-rec" */
#define LAYOUT_VERSION 1

enum { ANY = -1, UNKNOWN_COMM = -1, HISTORY = 8, TAG_CLASSES = 61 };
enum status { NOT_STARTED, RECORDING, UNKNOWN_MPI, FINALIZED };
enum kind { FREE, NOTHING, SEND, SYNC_SEND, RECEIVE, PROBE, COLLECTIVE, SHARED_LOCK, EXCLUSIVE_LOCK };

/* The first three fields stay where they are in every version. */
#define LEDGER_FIELDS(field) \
  field(word, mark) \
  field(word, version) \
  field(const char *, layout) \
  field(word, status) \
  field(word, rank) \
  field(word, size) \
  field(word, is_multiple)    /* several threads may be inside MPI at once */ \
  field(word, calls_begun) \
  field(word, calls_returned) /* but for polls in vain */ \
  field(word, is_miscounted)  /* the channels' counts are off, as after a cancellation or an error */ \
  field(struct table *, calls) \
  field(struct table *, operations) \
  field(struct table *, comms) \
  field(struct table *, channels) \
  field(word, last_begun)      /* these three in nanoseconds of CLOCK_MONOTONIC_COARSE */ \
  field(word, last_return)     /* other than from a poll in vain */ \
  field(word, longest_silence) /* between two such returns */

/* Its rows follow it. */
#define TABLE_FIELDS(field) \
  field(struct table *, older) /* more rows of the same kind */ \
  field(word, capacity) \
  field(word, used)

/* A call that a thread is in. */
#define CALL_FIELDS(field) \
  field(word, serial) /* 0 in a free row */ \
  field(word, thread) \
  field(const char *, name) \
  field(void *, site) \
  field(void *, frame)          /* the stack pointer of the wrapper's caller */ \
  field(word, unknown_requests) /* that it waits for, and that the recorder did not see start */ \
  field(struct operation *, operations) \
  field(struct call *, next_free) \
  field(word, begun)

/* A send, a receive, a probe, a rank's part in a collective, or a lock on a window. */
#define OPERATION_FIELDS(field) \
  field(word, kind) \
  field(word, is_active) \
  field(const char *, name) \
  field(void *, site) \
  field(word, comm)    /* its id */ \
  field(word, peer)    /* or root; a rank of comm */ \
  field(word, tag) \
  field(word, number)  /* its place in its channel, or among its communicator's collectives; 0 if unknown */ \
  field(word, awaited) /* the serial of the last call that waited or tested for it */ \
  field(const char *, awaited_by) \
  field(void *, awaited_at) \
  field(word, is_persistent) \
  field(word, request) \
  field(word, request_index) \
  field(struct operation *, next) /* in its bucket, or among the free ones */ \
  field(struct operation *, next_of_call)

#define COLLECTIVE_FIELDS(field) \
  field(const char *, name) \
  field(void *, site) \
  field(word, root) \
  field(word, count)    /* of what it exchanges with each member */ \
  field(word, datatype) /* a handle; 0 if the call has no one count */ \
  field(word, op) \
  field(word, has_failed)

/* A communicator, a window, a file, or a meeting: the ranks that one call brings together by a tag. */
#define COMM_FIELDS(field) \
  field(word, id)       /* the same in every member; 0 for MPI_COMM_WORLD */ \
  field(word, size) \
  field(word, peers)    /* how many members come first: the remote group of an intercommunicator, else all */ \
  field(int *, members) /* as ranks of MPI_COMM_WORLD; null for that itself */ \
  field(const char *, name) \
  field(void *, site) \
  field(word, collectives) \
  field(struct collective *, history) /* by number, modulo HISTORY */ \
  field(word, handle)                 /* 0 once it is freed */ \
  field(word, family) \
  field(word, is_meeting) \
  field(word, tag)

/* The messages to and from one peer whose tags are equal modulo TAG_CLASSES. Receives with a wildcard
   are counted under the peer ANY. */
#define CHANNEL_FIELDS(field) \
  field(word, is_used) \
  field(word, comm) \
  field(word, peer) \
  field(word, tag_class) \
  field(word, sent) \
  field(word, posted) \
  field(word, last_tag) \
  field(void *, last_site)

#define RECORDS(record) \
  record(table, TABLE_FIELDS) \
  record(call, CALL_FIELDS) \
  record(operation, OPERATION_FIELDS) \
  record(collective, COLLECTIVE_FIELDS) \
  record(comm, COMM_FIELDS) \
  record(channel, CHANNEL_FIELDS) \
  record(ledger, LEDGER_FIELDS)

#define DECLARE_FIELD(type, name) \
  _Static_assert(sizeof(type) == sizeof(word), "a field is one word"); \
  type name;
#define DECLARE_RECORD(name, fields) \
  struct name { \
    fields(DECLARE_FIELD) \
  };
RECORDS(DECLARE_RECORD)

#define DESCRIBE_FIELD(type, name) " " #name
#define DESCRIBE_RECORD(name, fields) #name fields(DESCRIBE_FIELD) "\n"

static struct ledger ledger = {.mark = LAYOUT_MARK, .version = LAYOUT_VERSION, .layout = RECORDS(DESCRIBE_RECORD)};
EXPORTED extern struct ledger pdbg_ledger __attribute__((alias("ledger")));
