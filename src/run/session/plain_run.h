/* One run of a command with no recorder to attend to. */
#ifndef RUN_SESSION_PLAIN_RUN_H
#define RUN_SESSION_PLAIN_RUN_H

#include "run/session/recording.h"

/*
 * Releases the target, and waits until it has exited. Where it could not be
 * started, `result` has the exit status for that.
 */
struct error *plain_run(struct target *target, struct interrupts *interrupts,
			struct run_result *result);

#endif
