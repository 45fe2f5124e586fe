#include "analysis/waits/holders.h"

#include <math.h>

#include "base/statistics.h"

void hold_edges_add(struct hold_edges *edges, struct time_range window, uint32_t site,
		    uint32_t holder, const struct sample *wait)
{
	uint64_t start_ns = MAX(wait->time_ns, window.from_ns);
	uint64_t end_ns = MIN(sample_end_ns(wait), window.to_ns ?: UINT64_MAX);
	if (start_ns >= end_ns || !wait->weight)
		return;
	double waiters = (double)wait->weight / (double)wait->duration_ns;
	bool is_assumed = wait->flags & SAMPLE_HOLDER_ASSUMED;
	vector_push(edges, { site, holder, start_ns, waiters, is_assumed });
	vector_push(edges, { site, holder, end_ns, -waiters, is_assumed });
}

static int compare_edges(const void *left, const void *right)
{
	const struct hold_edge *a = left, *b = right;
	return COMPARE(a->site, b->site)	     ?:
		       COMPARE(a->holder, b->holder) ?:
						       COMPARE(a->time_ns, b->time_ns);
}

static void gather_spans(const struct query *everything, struct time_range window,
			 const struct hold_edges *edges, struct thread_spans *spans)
{
	AUTO(mem_free) bool *holds = mem_alloc(everything->profile->threads.count, sizeof(bool));
	vector_for_each(edge, edges)
		holds[edge->holder] = true;

	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init_window(&reader, everything, window);
	for (const struct sample *sample; (sample = query_reader_next(&reader));)
		if (holds[sample->thread] && !(sample->flags & SAMPLE_FILLER) &&
		    time_range_touches(window, sample->time_ns, sample_end_ns(sample)))
			thread_spans_add(spans, sample);
	thread_spans_sort(spans);
}

/*
 * The waiting that went by during a span, between two moments in which `seen` waits stand for
 * `waiters`. A sampled span stands for several too, so the two factors multiply; but where one poll
 * found both the waiter and the holder, that was a single chance, and the larger counts alone.
 */
static double waiting_within(const struct thread_span *span, uint64_t from_ns, uint64_t to_ns,
			     double waiters, int seen)
{
	if (span->start_ns == span->end_ns)
		return span->start_ns >= from_ns ? (double)span->weight * waiters : 0;
	double overlap = (double)MIN(span->end_ns, to_ns) - (double)MAX(span->start_ns, from_ns);
	double spans = (double)span->weight / (double)(span->end_ns - span->start_ns);
	return overlap *
	       (span->flags & SAMPLE_ESTIMATED ? MAX(spans * seen, waiters) : spans * waiters);
}

/* The waiting that one span of a holder is estimated to have caused. */
struct part {
	const struct thread_span *span;
	double ns;
	bool is_exact; /* it is a wait that stands only for itself */
	bool is_assumed; /* at no moment of it was the lock seen to be held */
};

DEFINE_VECTOR(parts, struct part);

static void add_part(struct parts *parts, const struct thread_span *span, double ns,
		     bool is_assumed)
{
	if (ns <= 0)
		return;
	if (!parts->count || vector_last(parts)->span != span)
		vector_push(parts,
			    { span, 0, span->weight == span->end_ns - span->start_ns, true });
	vector_last(parts)->ns += ns;
	vector_last(parts)->is_assumed &= is_assumed || span->is_unseen_end;
}

/* For the edges of one site and holder, up to `last`. Returns how much waiting they stand for. */
static double gather_parts(const struct thread_spans *spans, const struct hold_edge *edge,
			   const struct hold_edge *last, struct parts *parts)
{
	/* From one edge to the next, the number of waiters holds still. */
	double waiters = 0, owed_ns = 0;
	int seen = 0, assumed = 0;
	const struct hold_edge *reached = NULL;
	size_t end = 0;
	for (; edge < last; edge++) {
		const struct hold_edge *next = edge + 1;
		waiters += edge->step;
		seen += edge->step > 0 ? 1 : -1;
		assumed += !edge->is_assumed ? 0 : edge->step > 0 ? 1 : -1;
		if (seen <= 0)
			continue;
		owed_ns += waiters * (double)(next->time_ns - edge->time_ns);
		/* While the waiting goes on, each stretch begins where the last one ended. */
		size_t first = edge == reached ?
				       end :
				       thread_spans_search(spans, edge->holder, edge->time_ns);
		for (end = first; end < spans->count && spans->items[end].thread == edge->holder &&
				  spans->items[end].start_ns < next->time_ns;)
			end++;
		reached = next;
		if (first && spans->items[first - 1].thread == edge->holder)
			first--;
		for (size_t i = first; i < end; i++)
			add_part(parts, &spans->items[i],
				 waiting_within(&spans->items[i], edge->time_ns, next->time_ns,
						waiters, seen),
				 assumed == seen);
	}
	return owed_ns;
}

/* The holder's exact waits keep their lengths, and its samples share the rest of what it owes. */
static void visit_parts(const struct parts *parts, const struct hold_edge *edge, double owed_ns,
			holder_visitor *visit, void *context)
{
	double exact_ns = 0, sampled_ns = 0;
	vector_for_each(part, parts)
		*(part->is_exact ? &exact_ns : &sampled_ns) += part->ns;
	double rest_ns = MAX(owed_ns - exact_ns, 0);
	vector_for_each(part, parts) {
		double scale = part->is_exact ? MIN(owed_ns / exact_ns, 1) : rest_ns / sampled_ns;
		uint64_t ns = whole_part(round(part->ns * scale));
		if (ns)
			visit(context, edge->site, edge->holder, part->span, ns, part->is_assumed);
	}
	if (sampled_ns == 0 && rest_ns >= 1)
		visit(context, edge->site, edge->holder, NULL, whole_part(round(rest_ns)), false);
}

void holders_visit(const struct query *everything, struct time_range window,
		   struct hold_edges *edges, holder_visitor *visit, void *context)
{
	if (!edges->count)
		return;
	AUTO(vector_deinit) struct thread_spans spans = { 0 };
	gather_spans(everything, window, edges, &spans);
	vector_sort(edges, compare_edges);

	AUTO(vector_deinit) struct parts parts = { 0 };
	const struct hold_edge *first = edges->items;
	vector_for_each(edge, edges) {
		if (edge < vector_last(edges) && edge[1].site == first->site &&
		    edge[1].holder == first->holder)
			continue;
		parts.count = 0;
		visit_parts(&parts, first, gather_parts(&spans, first, edge, &parts), visit,
			    context);
		first = edge + 1;
	}
}
