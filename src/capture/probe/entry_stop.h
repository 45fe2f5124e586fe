/*
 * Holds a launched program at its entry point: its libraries are loaded, and its own code has not
 * run. If we die meanwhile, so does it. Call all of these from one thread.
 */
#ifndef CAPTURE_PROBE_ENTRY_STOP_H
#define CAPTURE_PROBE_ENTRY_STOP_H

#include <sys/types.h>

#include "base/error.h"

/* Before its exec. */
struct error *entry_stop_request(pid_t child);
/* After its exec. Fails if it ends first, as when a library is missing; it is not reaped. */
struct error *entry_stop_await(pid_t child);
void entry_stop_release(pid_t child);

#endif
