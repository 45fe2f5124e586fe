/* Why a program has stopped making progress, from the waits that its threads never came out of. */
#ifndef ANALYSIS_WAITS_HANGS_H
#define ANALYSIS_WAITS_HANGS_H

#include "analysis/query/query.h"

/* A shorter wait is no evidence of anything. */
#define HANG_MIN_NS UINT64_C(100000000)

/* A thread's last wait. */
struct stuck_thread {
	uint32_t thread;
	struct group wait; /* its stack, reason, lock and labels */
	uint64_t start_ns, end_ns;
	/* Whom it waited for, from `awaited_from_ns` to `awaited_to_ns`. */
	uint32_t awaited;
	uint64_t awaited_from_ns, awaited_to_ns;
	uint16_t flags; /* SAMPLE_HELD_BY_WAITER, SAMPLE_HOLDER_GONE and SAMPLE_TIMED */
};

DEFINE_VECTOR(stuck_threads, struct stuck_thread);

struct hangs {
	struct stuck_threads stuck; /* by thread */
	/*
	 * The first deadlock, as indexes of `stuck`: each waits for the next, and the last for the
	 * first. One alone waits for a lock that it holds itself, or that has no owner any more.
	 */
	struct id_list deadlock;
	uint32_t deadlock_count;
};

/* `query` is in the wall view. */
void hangs_init(struct hangs *hangs, const struct query *query);
void hangs_deinit(struct hangs *hangs);

/* Whether a wait is on a connection that the program made, and so is no wait for work. */
bool awaits_an_answer(const struct profile *profile, const struct group *wait);

/* "which it holds itself", "whose owner has exited", or NULL. */
const char *stuck_never_released(const struct stuck_thread *stuck);

/* NULL if the thread is not stuck. */
const struct stuck_thread *hangs_find(const struct hangs *hangs, uint32_t thread);

#endif
