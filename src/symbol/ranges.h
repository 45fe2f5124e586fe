/* Address ranges that may nest or overlap, in a sorted array. A zeroed one is empty. */
#ifndef SYMBOL_RANGES_H
#define SYMBOL_RANGES_H

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct range {
	uint64_t start, end;
	uint64_t reach; /* the highest end of this range and those before it */
	uint32_t value;
};

DEFINE_VECTOR(ranges, struct range);

static inline void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint32_t value)
{
	vector_push(ranges, (struct range){ .start = start, .end = end, .value = value });
}

/* By start; ranges with the same start stay in the order added. Call it before any search. */
void ranges_sort(struct ranges *ranges);
/* For a caller that changed the ends of sorted ranges. */
void ranges_update_reach(struct ranges *ranges);

/* The last range that holds `address`, which is the innermost, or NULL. */
const struct range *ranges_find(const struct ranges *ranges, uint64_t address);
/* The next one outwards from `inner`, or NULL. */
const struct range *ranges_find_outer(const struct ranges *ranges, const struct range *inner,
				      uint64_t address);

#endif
