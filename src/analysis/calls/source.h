/* The calls that a filter selects, of all three kinds, as a stream. */
#ifndef ANALYSIS_CALLS_SOURCE_H
#define ANALYSIS_CALLS_SOURCE_H

#include "analysis/calls/stretches.h"

/* A zeroed one may be deinitialised. */
struct call_source {
	struct call_sets sets;
	struct query *waits; /* it owns the text of the sets that is not the profile's */
	struct query_filter filter;
	struct index_map set_by_name;
	struct loops loops;
};

enum call_choice {
	CALLS_ALL,
	CALLS_STRETCHES,
	CALLS_BEST, /* functions and regions, or stretches if there are none or one is named */
};

/* Of the filter, only threads, time and `call` count. Fails if `call` names none of the sets. */
struct error *call_source_init(struct call_source *source, const struct profile *profile,
			       const struct query_filter *filter, enum call_choice choice);
void call_source_deinit(struct call_source *source);

bool call_source_wants(const struct call_source *source, const struct call_set *set);
/* May be repeated, and gives the same calls in the same order. */
void call_source_visit(const struct call_source *source, call_visitor *visit, void *context);

#endif
