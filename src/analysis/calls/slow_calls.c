#include "analysis/calls/slow_calls.h"

#include "analysis/calls/source.h"

struct gathering {
	uint64_t slower_than_ns;
	struct call_spans *spans;
};

static void gather(void *context, const struct timed_call *call)
{
	const struct gathering *gathering = context;
	if (call->duration_ns > gathering->slower_than_ns)
		call_spans_add(gathering->spans, call, 0);
}

struct error *slow_calls_find(const struct query *query, struct call_spans *out)
{
	AUTO(call_source_deinit) struct call_source source = { 0 };
	TRY(call_source_init(&source, query->profile, &query->filter, CALLS_BEST));
	if (!source.sets.count && !query->filter.pids.count && !query->filter.tids.count)
		return error_advise(error_create("--slower-than: the recording has no calls"),
				    "record with --calls FUNCTION");
	call_source_visit(&source, gather,
			  &(struct gathering){ query->filter.slower_than_ns, out });
	call_spans_sort(out);
	return NULL;
}

bool slow_calls_clip(const struct call_spans *calls, struct sample *sample)
{
	if (sample->flags & SAMPLE_FILLER)
		return false;
	double weight = 0;
	uint64_t start_ns = UINT64_MAX, end_ns = 0;
	for (const struct call_span *span = NULL; (span = call_spans_next(calls, sample, span));) {
		weight += span->count * call_span_weight(span, sample);
		start_ns = MAX(span->start_ns, sample->time_ns);
		end_ns = MAX(end_ns, MIN(span->end_ns, sample_end_ns(sample)));
	}
	if (start_ns == UINT64_MAX)
		return false;
	sample->weight = whole_part(MIN(weight + 0.5, (double)INT64_MAX));
	sample->time_ns = start_ns;
	sample->duration_ns = end_ns - start_ns;
	return true;
}
