/* The recorder for `pdbg exec --dump`. PDBG_DUMP names the socket of the node's dumper. */
#define HAS_DUMPS
#include "recorder.c"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <ucontext.h>

#include "signals.h"
#include "dumps.h"
