/* How call_list.h describes an MPI call. */

enum shape {
  SPOILS_COUNTS,
  BLOCKS,
  EXCHANGES, /* a send and a receive */
  STARTS,    /* gives a request */
  PREPARES,  /* gives a persistent request */
  PEEKS,     /* a probe that returns at once */
  ACTIVATES, /* starts persistent requests */
  AWAITS_ALL,
  AWAITS_ANY,
  AWAITS_SOME,
  FREES_REQUEST,
  FREES_COMM,
  JOINS_GROUPS,  /* a collective, whose leader meets that of another group */
  GATHERS_GROUP, /* the members of a group meet */
  LOCKS,
  FLUSHES,
  UNLOCKS,
  USES_WINDOW, /* this and the next four only for the checks */
  CHANGES_TYPE,
  TAKES_PROBED, /* receives the message of a matched probe */
  ASKS_STATUS,
  SETS_ATTRIBUTE,
  INITIALIZES,
  FINALIZES,
};

struct spec {
  const char *name;
  unsigned char shape, kind;
  /* Positions of arguments. */
  unsigned char peer, tag, comm;
  unsigned char request; /* the new one */
  unsigned char source;  /* of an exchange, before its tag */
  unsigned char flag;    /* which a poll sets if it succeeds */
  unsigned char made;    /* the new communicator */
  unsigned char count, root_count, op; /* of a collective; a count has its datatype after it */
  unsigned char has_large_counts;
  unsigned char has_all_targets; /* it locks, flushes or unlocks a whole window */
  unsigned char has_request_array; /* its first arguments are a count and an array, not one request */
  unsigned char copies_comm;       /* the new communicator has its parent's members */
};
