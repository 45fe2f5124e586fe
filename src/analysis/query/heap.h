/* What the three heap views make of the samples that are blocks: see SAMPLE_HEAP. */
#ifndef ANALYSIS_QUERY_HEAP_H
#define ANALYSIS_QUERY_HEAP_H

#include "analysis/query/query.h"

/* The memory of the processes that --pid lets through, while it stays the same. */
struct heap_level {
	uint64_t from_ns, to_ns;
	double bytes, variance; /* of the live blocks, and of all the memory of unseen heaps */
	double doubt; /* the part of `bytes` that may be a few heavy samples, there by chance */
	double resident; /* that no file backs */
};

/* Visits the levels within the filter's time range, in time order. */
void heap_visit_levels(const struct profile *profile, const struct query_filter *filter,
		       void (*visit)(void *context, const struct heap_level *level), void *context);

/* What a query in a heap view works out once. */
struct heap_view;

/* The query must have its functions. Fails for a recording that has no whole heap. */
struct error *heap_view_create(const struct query *query, struct heap_view **out);
void heap_view_destroy(struct heap_view *view);

/* Whether a heap sample is in the view. If so it becomes an instant, with its weight there. */
bool heap_view_take(const struct heap_view *view, struct sample *sample);

/* The moment that the peak view shows. */
uint64_t heap_view_peak_ns(const struct heap_view *view);
/* Half the width of the interval of a sum of samples in the view. */
double heap_view_margin(const struct heap_view *view, double bytes, double variance);

/* What a sample adds to the variance of a sum: 0 for a block that was sure to be sampled. */
static inline double heap_sample_variance(const struct sample *sample)
{
	return sample->flags & SAMPLE_FILLER || sample->period >= sample->weight ?
		       0 :
		       (double)sample->weight * (double)(sample->weight - sample->period);
}

/* How many blocks it stands for. */
static inline double heap_sample_blocks(const struct sample *sample)
{
	return sample->flags & SAMPLE_FILLER ?
		       0 :
		       (double)sample->weight / (double)MAX(sample->period, 1);
}

#endif
