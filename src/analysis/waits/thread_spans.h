/* Samples put in order by thread and time, to ask what a thread was doing at a given moment. */
#ifndef ANALYSIS_WAITS_THREAD_SPANS_H
#define ANALYSIS_WAITS_THREAD_SPANS_H

#include "analysis/query/query.h"

struct thread_span {
	uint64_t start_ns, end_ns; /* the same, for a running sample */
	uint64_t weight;
	uint32_t thread, stack, lock, labels, waker, holder;
	uint16_t flags;
	uint8_t state, reason;
	bool is_unseen_end; /* the part of a wait before the first look at it, or after the last */
};

DEFINE_VECTOR(thread_spans, struct thread_span);

void thread_spans_add(struct thread_spans *spans, const struct sample *sample);
void thread_spans_sort(struct thread_spans *spans);

/* The index of the first span that is of a later thread, or of this one from `time_ns` on. */
size_t thread_spans_search(const struct thread_spans *spans, uint32_t thread, uint64_t time_ns);

/* A query for all that every thread did, in the time range of `like`. */
struct error *query_create_everything(const struct query *like, struct query **out);

#endif
