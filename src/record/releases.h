/*
 * The holders of a language's own locks, such as Java's. Those name their owner in no place that
 * the capture reads. But the thread that wakes a waiter has just let the lock go, and had it since
 * the release before. Where waits are sampled, some releases go unseen, and that is only assumed.
 */
#ifndef RECORD_RELEASES_H
#define RECORD_RELEASES_H

#include "record/task.h"

struct release {
	uint64_t time_ns;
	uint32_t lock, thread;
	bool is_sampled;
};

/* The latest ones of all locks, in time order. A zeroed list is empty. */
struct releases {
	VECTOR(struct release) list;
	uint64_t complete_from_ns; /* earlier ones have been dropped */
};

/* Notes the waker of a wait, or of a piece of one, and appends the holds that it overlaps. */
void releases_explain(struct releases *releases, const struct sample *wait, struct lock_holds *out);

#endif
