/*
 * The critical path: the chain of running and waiting, across threads, that decided the wall time.
 * It is found backwards from the end. Each wait leads to the thread that ended it, and each
 * thread's start to the one that created it.
 */
#ifndef ANALYSIS_WAITS_PATH_H
#define ANALYSIS_WAITS_PATH_H

#include "analysis/query/query.h"

/* Why the path stays with a wait that another thread may have ended. */
enum path_stop {
	PATH_FOLLOWED, /* it does not: no thread ended the wait, or the path leads to that thread */
	PATH_WAKER_UNSEEN,
	PATH_WAKER_OUTSIDE, /* the waker was seen, and is not one of the recorded threads */
	PATH_NEVER_WOKEN, /* the wait outlasted the recording */
	PATH_STOP_COUNT
};

struct path_step {
	uint64_t start_ns, duration_ns;
	uint32_t thread;
	uint32_t comm, command; /* strings, as they were then */
	uint32_t function; /* where it waited, or mostly ran; FUNCTION_UNKNOWN if no sample says */
	uint32_t labels, lock; /* of a wait */
	uint8_t state, reason;
	bool approximate; /* it may hold waits that were not kept, or its thread is a guess */
	uint8_t unfollowed; /* enum path_stop */
};

/* Replaces `out` with what the step waited on, or its system call. Says whether that is known. */
bool path_step_label(const struct query *query, const struct path_step *step, enum label_key key,
		     struct buffer *out);

struct path {
	VECTOR_FIELDS(struct path_step); /* in time order, without gaps; vector_deinit() frees it */
	uint64_t start_ns, wall_ns;
	uint64_t state_ns[STATE_COUNT];
	uint64_t approximate_ns, unfollowed_ns;
	uint64_t stopped_ns[PATH_STOP_COUNT];
};

/*
 * It ends with the command that was run (its first run), or else with the busiest of the last
 * threads. --pid and --tid choose among them; of the other filters only --time counts.
 */
struct error *path_find(const struct query *query, struct path *out);

#endif
