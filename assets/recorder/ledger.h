/* The recorder's memory. src/agent/recorder/layout.rs reads it, field for field. */
#include <stdint.h>

typedef int64_t word;

enum { CALLS = 64, OPERATIONS = 8192, COMMS = 512, CHANNELS = 2048, HISTORY = 8, TAG_CLASSES = 61, ANY = -1 };
enum status { NOT_STARTED, RECORDING, UNKNOWN_MPI, FINALIZED };
enum kind { FREE, NOTHING, SEND, SYNC_SEND, RECEIVE, PROBE, COLLECTIVE };

/* A call that a thread is in. A serial of 0 marks a free slot. */
struct call {
  word serial, thread;
  const char *name;
  void *site;
  word strangers; /* requests that it waits for, and that the recorder did not see start */
};

struct operation {
  word kind, active;
  const char *name;
  void *site;
  word comm;   /* an id; -1 if the recorder did not see the communicator made */
  word peer;   /* or root; a rank of comm */
  word tag;
  word number; /* its place in its channel, or among its communicator's collectives; 0 if unknown */
  word awaited; /* the serial of the last call that waited or tested for it */
  const char *awaited_by;
  void *awaited_at;
  /* The rest is the recorder's own. */
  word persistent, handle, index;
  struct operation *next, *next_awaited;
};

struct collective {
  const char *name;
  void *site;
  word root;
};

struct comm {
  word id;      /* the same in every member; 0 for MPI_COMM_WORLD */
  word size;
  word peers;   /* how many members come first: the remote group of an intercommunicator, else all */
  int *members; /* as ranks of MPI_COMM_WORLD; null for that itself */
  const char *name;
  void *site;
  word collectives;
  struct collective history[HISTORY]; /* by number, modulo HISTORY */
  word handle, family;
};

/* The messages to and from one peer whose tags are equal modulo TAG_CLASSES. Receives with a
   wildcard are counted under the peer ANY. */
struct channel {
  word comm, peer, tag_class, sent, posted, last_tag;
  void *last_site;
};

struct ledger {
  word status, rank, size, multiple;
  word serial;   /* calls begun */
  word progress; /* calls that returned, but for polls in vain */
  word unsure;   /* the channels' counts are off: a cancellation, an error or a full table */
  word operations_used, comms_used;
  struct call calls[CALLS];
  struct channel channels[CHANNELS];
  struct comm comms[COMMS];
  struct operation operations[OPERATIONS];
};
