/* Calls put in order by thread and time, to ask which of them a sample fell in. */
#ifndef ANALYSIS_CALLS_SPANS_H
#define ANALYSIS_CALLS_SPANS_H

#include "analysis/calls/timed_call.h"

struct call_span {
	uint64_t start_ns, end_ns;
	size_t outlasted_by; /* the thread's nearest earlier span that ends later, plus 1; or 0 */
	double count;
	uint32_t thread;
	uint32_t tag; /* the caller's */
};

DEFINE_VECTOR(call_spans, struct call_span);

void call_spans_add(struct call_spans *spans, const struct timed_call *call, uint32_t tag);
/* Call it before any search. It drops each span that lies within another of the same tag. */
void call_spans_sort(struct call_spans *spans);

/* The spans that the sample touches, latest first: pass NULL, then the last result. */
const struct call_span *call_spans_next(const struct call_spans *spans, const struct sample *sample,
					const struct call_span *later);

/* How much of the sample's weight lies in a span that it touches. */
double call_span_weight(const struct call_span *span, const struct sample *sample);

/* Sets the `state_ns` of calls. `everything` is from query_create_everything(). */
void timed_calls_add_states(const struct query *everything, struct timed_call *const *calls,
			    size_t count);

#endif
