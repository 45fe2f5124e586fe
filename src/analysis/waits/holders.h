/* What the holder of a lock was doing while others waited for it: its own samples meanwhile. */
#ifndef ANALYSIS_WAITS_HOLDERS_H
#define ANALYSIS_WAITS_HOLDERS_H

#include "analysis/waits/thread_spans.h"

/* The start or the end of one wait for a lock whose holder is known. */
struct hold_edge {
	uint32_t site; /* the lock and where it is waited for, in the caller's numbering */
	uint32_t holder;
	uint64_t time_ns;
	double step; /* the change in how many waiters, on average, the samples stand for */
	bool is_assumed; /* as in SAMPLE_HOLDER_ASSUMED */
};

DEFINE_VECTOR(hold_edges, struct hold_edge);

/* Adds the part of a wait that lies in `window`. */
void hold_edges_add(struct hold_edges *edges, struct time_range window, uint32_t site,
		    uint32_t holder, const struct sample *wait);

/*
 * `ns` of waiting at `site` went by while `holder` was in `span`, which is NULL if not seen. With
 * `is_assumed` it may not have had the lock there.
 */
typedef void holder_visitor(void *context, uint32_t site, uint32_t holder,
			    const struct thread_span *span, uint64_t ns, bool is_assumed);

/*
 * `everything` is from query_create_everything(), and `edges` are those of `window`; it sorts them.
 * What it visits for a site and a holder adds up to their waits.
 */
void holders_visit(const struct query *everything, struct time_range window,
		   struct hold_edges *edges, holder_visitor *visit, void *context);

#endif
