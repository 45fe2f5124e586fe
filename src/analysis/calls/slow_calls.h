/* The filters --slower-than and --call, for a query. */
#ifndef ANALYSIS_CALLS_SLOW_CALLS_H
#define ANALYSIS_CALLS_SLOW_CALLS_H

#include "analysis/calls/spans.h"

/* The calls that the query's filter asks for. It needs only the query's profile and filter. */
struct error *slow_calls_find(const struct query *query, struct call_spans *out);

/*
 * Leaves the sample the weight that lies within those calls, and says whether there is any. Where
 * short calls were sampled, that stands for the others too.
 */
bool slow_calls_clip(const struct call_spans *calls, struct sample *sample);

#endif
