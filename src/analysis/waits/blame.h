/* Puts a few names to a lock's waiters or holders, looking past a helper that they all share. */
#ifndef ANALYSIS_WAITS_BLAME_H
#define ANALYSIS_WAITS_BLAME_H

#include "analysis/waits/locks.h"
#include "base/buffer.h"

#define BLAME_NAMES 2

struct blame {
	uint32_t helper; /* the one function in which `names` do it, or FUNCTION_UNKNOWN */
	uint32_t names[BLAME_NAMES]; /* heaviest first */
	uint32_t count; /* of such functions, with those that `names` has no room for */
	double unknown_share; /* of the time: no function is known for it */
	enum wait_reason reason; /* what they did for over half of the time, or REASON_OTHER */
};

enum blame_role { BLAME_WAITERS, BLAME_HOLDERS };

struct blame blame_find(const struct function_table *functions, const struct lock_stacks *stacks,
			enum blame_role role);

/* Whether the names stand for over half of the time. */
static inline bool blame_is_known(const struct blame *blame)
{
	return blame->count && blame->unknown_share < 0.5;
}

/* "flush", "save and load", or "do_io (from save, load and 8 others)". */
void blame_append_names(struct buffer *out, const struct function_table *functions,
			const struct blame *blame);

#endif
