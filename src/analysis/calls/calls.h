/* How long calls took, which were the slow ones, and what those did that a typical one did not. */
#ifndef ANALYSIS_CALLS_CALLS_H
#define ANALYSIS_CALLS_CALLS_H

#include "analysis/calls/causes.h"
#include "analysis/calls/distribution.h"
#include "analysis/calls/source.h"

#define SLOWEST_CALLS 20

/* The calls of one function or region, or the stretches of the threads that run one loop. */
struct call_report {
	struct call_set set;
	struct distribution durations;
	uint64_t untimed; /* calls that began and were not seen to return; not in `durations` */

	/* The slowest 1%, or up to 10% if that many took over three times the median. */
	uint64_t slow_from_ns;
	struct explanation slow;
	struct timed_calls slowest; /* at most SLOWEST_CALLS, by falling duration */
};

/* Functions and regions by falling total time, then stretches by falling excess of the slow. */
struct call_reports {
	VECTOR_FIELDS(struct call_report);
	struct query *query; /* it names the functions in stacks */
	struct call_source source; /* it owns the text of the sets */
};

/* Of the filter, only threads, time, --call and --slower-than count. `out` starts zeroed. */
struct error *calls_find(const struct query *query, struct call_reports *out);
void call_reports_deinit(struct call_reports *reports);

static inline uint64_t call_report_count(const struct call_report *report)
{
	return whole_part(report->durations.count + 0.5) + report->untimed;
}

/*
 * A percentile of all the calls; a `share` of 1 gives the longest. False if it depends on how long
 * the untimed ones took. It is never below the set's resolution, which stands for anything shorter.
 */
bool call_report_percentile(const struct call_report *report, double share, uint64_t *out);

/* A few stretches that took far longer than the others of their loop, and not for want of a CPU. */
struct stalls {
	struct query *query;
	struct call_source source; /* it owns the text of the sets */
	struct call_set set;
	uint64_t median_ns;
	struct timed_calls calls; /* by falling duration; none for a steady program */
	struct explanation explanation;
};

/* Those of the loop that stalled for longest in all. `out` starts zeroed. */
struct error *stalls_find(const struct query *query, struct stalls *out);
void stalls_deinit(struct stalls *stalls);

#endif
