#include "analysis/calls/spans.h"

#include "base/search.h"

DEFINE_MAP(end_map, uint64_t, uint64_t);

void call_spans_add(struct call_spans *spans, const struct timed_call *call, uint32_t tag)
{
	vector_push(spans,
		    { call->start_ns, timed_call_end_ns(call), 0, call->count, call->thread, tag });
}

static int compare_spans(const void *left, const void *right)
{
	const struct call_span *a = left, *b = right;
	return COMPARE(a->thread, b->thread)		 ?:
		       COMPARE(a->start_ns, b->start_ns) ?:
							   COMPARE(b->end_ns, a->end_ns);
}

void call_spans_sort(struct call_spans *spans)
{
	vector_sort(spans, compare_spans);
	AUTO(end_map_deinit) struct end_map ends = { 0 };
	size_t kept = 0;
	vector_for_each(span, spans) {
		uint64_t *end_ns = end_map_insert(&ends, key_pair(span->thread, span->tag), NULL);
		if (span->end_ns <= *end_ns)
			continue;
		*end_ns = span->end_ns;
		size_t other = kept && spans->items[kept - 1].thread == span->thread ? kept : 0;
		while (other && spans->items[other - 1].end_ns <= span->end_ns)
			other = spans->items[other - 1].outlasted_by;
		span->outlasted_by = other;
		spans->items[kept++] = *span;
	}
	spans->count = kept;
}

const struct call_span *call_spans_next(const struct call_spans *spans, const struct sample *sample,
					const struct call_span *later)
{
	const struct call_span *items = spans->items;
	uint64_t last_ns = sample_end_ns(sample) - (sample->duration_ns > 0);
	size_t at = later ? (size_t)(later - items) :
			    COUNT_LEADING(i, spans->count,
					  (COMPARE(items[i].thread, sample->thread) ?:
						   COMPARE(items[i].start_ns, last_ns)) <= 0);
	for (; at && items[at - 1].thread == sample->thread; at = items[at - 1].outlasted_by)
		if (items[at - 1].end_ns > sample->time_ns)
			return &items[at - 1];
	return NULL;
}

double call_span_weight(const struct call_span *span, const struct sample *sample)
{
	if (!sample->duration_ns)
		return (double)sample->weight;
	uint64_t within_ns =
		MIN(span->end_ns, sample_end_ns(sample)) - MAX(span->start_ns, sample->time_ns);
	return (double)sample->weight * (double)within_ns / (double)sample->duration_ns;
}

void timed_calls_add_states(const struct query *everything, struct timed_call *const *calls,
			    size_t count)
{
	if (!count)
		return;
	AUTO(vector_deinit) struct call_spans spans = { 0 };
	for (uint32_t i = 0; i < count; i++)
		call_spans_add(&spans, calls[i], i);
	call_spans_sort(&spans);
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, everything);
	for (const struct sample *sample; (sample = query_reader_next(&reader));) {
		if (sample->flags & SAMPLE_FILLER)
			continue;
		for (const struct call_span *span = NULL;
		     (span = call_spans_next(&spans, sample, span));) {
			uint64_t *ns = &calls[span->tag]->state_ns[sample->state];
			*ns = MIN(whole_part((double)*ns + call_span_weight(span, sample)),
				  calls[span->tag]->duration_ns);
		}
	}
}
