/* The few things most worth saying about the heap, for the summary. */
#ifndef ANALYSIS_HEAP_OVERVIEW_H
#define ANALYSIS_HEAP_OVERVIEW_H

#include "analysis/heap/leak.h"

#define HEAP_VIEW_COUNT (VIEW_COUNT - VIEW_ALLOCATED)
#define HEAP_SITES 3

/* An estimate, and half the width of its interval. */
struct heap_amount {
	uint64_t bytes, margin;
};

struct heap_site {
	struct call call; /* see stack_site(); with the line that has the most */
	uint32_t caller; /* a function, where the site is a wrapper; else 0 */
	struct heap_amount amount;
};

struct heap_view_overview {
	struct heap_amount total; /* of the blocks that were seen */
	uint64_t unseen_bytes; /* in the fillers */
	struct heap_site sites[HEAP_SITES]; /* largest first; those that are unused are zeroed */
};

/* Its functions are numbered as in the query that it was made from. */
struct heap_overview {
	bool is_known; /* else the rest is zeroed */
	struct heap_view_overview views[HEAP_VIEW_COUNT]; /* from VIEW_ALLOCATED on */
	uint64_t peak_ns;
	struct heap_leak leak;
};

/* The query's view is passed over. */
struct heap_overview heap_overview_of(const struct query *query);

#endif
