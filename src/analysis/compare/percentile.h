/* A percentile of the calls' durations, as the measure that gives a verdict. */
#ifndef ANALYSIS_COMPARE_PERCENTILE_H
#define ANALYSIS_COMPARE_PERCENTILE_H

#include "analysis/compare/comparison.h"

/* False unless the text is "p" and a number between 0 and 100. `out` borrows it. */
bool percentile_parse(const char *text, struct percentile *out);

/* The runs of one side. */
struct side_runs {
	const struct query *query;
	const uint8_t *sides; /* for each run of its profile; NULL if all are of this side */
	size_t count;
};

/* Puts the measure first. Fails unless each side has exactly one set of calls under its filter. */
struct error *comparison_add_percentile(struct comparison *comparison, struct percentile percentile,
					const struct side_runs runs[SIDE_COUNT]);

#endif
