/* Processes that we started, or that those did, as /proc shows them. */
#ifndef CAPTURE_PROCESS_H
#define CAPTURE_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

/* By a signal, and not by a tracer. */
bool process_is_stopped(pid_t pid);

/* The time of its start tells it from a later process with the same pid. */
struct descendant {
	uint32_t pid;
	uint64_t start_ticks;
};

DEFINE_VECTOR(descendants, struct descendant);

/* Adds those of `ancestor` (0 for none) and of the ones already listed that are in our session. */
void descendants_find(struct descendants *descendants, pid_t ancestor);
/* Asks them to end, and kills those that have not after `grace_ns`. */
void descendants_terminate(struct descendants *descendants, uint64_t grace_ns);

#endif
