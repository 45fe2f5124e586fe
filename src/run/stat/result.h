/* What `stat` finds. */
#ifndef RUN_STAT_RESULT_H
#define RUN_STAT_RESULT_H

#include <stdbool.h>

#include "base/statistics.h"
#include "base/vector.h"

struct stat_event {
	char *name;
	char *unit; /* "ns" for a clock, or one such as "Joules", or NULL */
	char *reason; /* why it cannot be counted, or NULL */
	bool is_clock;
	bool user_only; /* the kernel's share was not allowed */
	bool from_rusage; /* perf events could not give it, and the kernel's accounting did */
	bool cost_subtracted; /* in a table of system calls */
};

struct stat_count {
	struct moments runs; /* the mean is the value, scaled up where `share` is below 1 */
	double share; /* of the time in which it had a counter */
	uint64_t running_ns;
	const char *reason; /* where there are no runs; borrowed */
	double metric; /* a figure derived from it, if there is a unit */
	const char *metric_unit; /* static; begins with "%" for a percentage */
};

static inline bool stat_count_is_known(const struct stat_count *count)
{
	return count->runs.count;
}

/* A CPU, a thread, a system call or a region. */
struct stat_row {
	char *name; /* of the thread or the call, or the region's whole path; NULL for a CPU */
	uint32_t id; /* the CPU or the thread */
	uint32_t depth; /* of a region, from 0 */
	size_t leaf_at; /* where in `name` its own begins */
	double calls;
	double time_ns; /* over all of its calls; NAN if none returned */
	struct stat_count *counts; /* one for each event */
};

struct stat_table {
	VECTOR(struct stat_event) events;
	VECTOR(struct stat_row) rows;
	/* For the counters, their sum. For system calls, the cost of measuring one. Else zeroed. */
	struct stat_row whole;
};

/* A figure that -M asked for. */
struct stat_metric {
	const char *name, *unit; /* static */
	double value; /* NAN where there is a reason */
	char *reason; /* why it could not be computed, or NULL */
	const struct formula *formula; /* NULL where its events do not exist */
};

DEFINE_VECTOR(stat_metrics, struct stat_metric);

enum stat_split { SPLIT_NONE, SPLIT_BY_CPU, SPLIT_BY_THREAD };

struct stat_result {
	char *subject; /* what was counted, quoted for a shell */
	enum stat_split split; /* what the rows of `counters` are */
	struct stat_table counters, syscalls, regions;
	struct stat_metrics metrics; /* of the whole */
	VECTOR(uint64_t) run_wall_ns; /* of each run, where they are to be listed */
	struct moments wall_ns, user_ns, system_ns; /* the last two only for our own command */
	uint64_t repeats; /* that were completed */
	unsigned int passes; /* runs that each repeat takes: more than 1 only with `exact` */
	uint64_t elapsed_ns; /* for an interval: from the start to its end */
	int exit_status;
	int signal; /* that killed the last run, or for which runs were left out; or 0 */
};

void stat_result_deinit(struct stat_result *result);

#endif
