/* Processes that we started, or that those did, as /proc shows them. */
#ifndef CAPTURE_PROCESS_H
#define CAPTURE_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

/* By a signal, and not by a tracer. */
bool process_is_stopped(pid_t pid);

/* How many processes the group has. Sets `any_stopped`. */
size_t process_group_size(pid_t group, bool *any_stopped);

/* The time of its start tells it from a later process with the same pid. */
struct descendant {
	uint32_t pid;
	uint64_t start_ticks;
	pid_t session;
};

/*
 * A child of ours and all that it started, with the orphans that we have adopted from it. An orphan
 * that has left their sessions is a daemon, which others may be using, and is not one of them.
 */
struct descendants {
	VECTOR_FIELDS(struct descendant); /* the child is the first */
	pid_t spared; /* a later child that is our own, or 0 */
};

/* Adds those that are not yet listed. `child` is not yet reaped. */
void descendants_find(struct descendants *descendants, pid_t child);
/* Asks them to end, and kills those that have not after `grace_ns`. */
void descendants_terminate(struct descendants *descendants, uint64_t grace_ns);

#endif
