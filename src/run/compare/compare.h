/*
 * Runs two commands in turn, and compares them. The verdict comes from runs that nothing disturbs.
 * Further runs are then recorded, to find the functions that explain it.
 */
#ifndef RUN_COMPARE_COMPARE_H
#define RUN_COMPARE_COMPARE_H

#include "analysis/compare/comparison.h"
#include "capture/capture.h"

/* Zeroed options, but for the commands, are the defaults. */
struct compare_options {
	const char *commands[SIDE_COUNT]; /* each a line for the shell */
	uint64_t runs; /* of each command in each of the two parts; 0 for as many as it takes */
	uint64_t duration_ns; /* after which no more runs are begun, once there are a few */
	double precision_percent; /* the interval is tight enough at this much either way */
	struct text_list events; /* to count, each as given to -e */
	const char *measure; /* the id of the one that gives the verdict; NULL for wall time */
	struct percentile percentile; /* gives the verdict instead, from the recorded runs */
	struct text_list calls; /* the functions to time in those */
	/* With any names in it, the verdict is on that part of the recorded runs. */
	struct query_filter filter;
	bool no_functions;
	bool with_arguments; /* the graph's titles are the whole lines */
	bool any_status; /* go on although the two exit differently */
	bool must_succeed; /* without `any_status`, the same failure of both is an error too */
	struct capture_options capture; /* its notifier serves throughout */
};

static inline bool compare_is_filtered(const struct compare_options *options)
{
	return query_filter_splits_threads(&options->filter);
}

/* `out` starts zeroed. `signal` is one that ended the runs early, or 0. */
struct error *compare_run(const struct compare_options *options, struct comparison *out,
			  int *signal);

#endif
