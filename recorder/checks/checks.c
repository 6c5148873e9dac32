/* The recorder with `--check mpi` and `--check heap`. PDBG_CHECK says which of them are on.

   The program's own messages go as they would without it. The checks send theirs beside them. */
#define HAS_CHECKS
#include "../with_dumps.c"

#include <execinfo.h>
#include <stdarg.h>

/* Each uses those before it. */
#include "reporter.h"
#include "heap_blocks.h"
#include "heap_faults.h"
#include "heap_functions.h"
#include "datatypes.h"
#include "notes.h"
#include "buffers.h"
#include "pending.h"
#include "stalls.h"
#include "messages.h"
#include "ballots.h"
#include "collectives.h"
#include "requests.h"
#include "epochs.h"
#include "dispatch.h"
