/* How the threads spent their time, as the kernel counted it rather than as samples saw it. */
#ifndef ANALYSIS_QUERY_TOTALS_H
#define ANALYSIS_QUERY_TOTALS_H

#include "analysis/query/query.h"

struct thread_totals {
	uint64_t ns[STATE_COUNT];
	uint64_t switches;
	bool seen;
};

struct totals {
	uint64_t wall_ns;
	uint64_t ns[STATE_COUNT]; /* of all threads but the CPUs' idle tasks */
	bool has_running, has_waits; /* whether those were measured */
	uint32_t threads, processes; /* in all runs */
	struct thread_totals *of_thread; /* for each of the profile's */
};

/*
 * `groups` are the query's, gathered by `thread`. They stand in where the recording has no
 * counts, or where the filter cuts finer than counts can.
 */
void totals_init(struct totals *totals, const struct query *query, const struct group_list *groups);
void totals_deinit(struct totals *totals);

/* Whether such a wait is that of a thread that had next to nothing to do. */
bool wait_is_idleness(const struct thread_totals *thread, enum wait_reason reason);

static inline uint64_t states_sum(const uint64_t ns[STATE_COUNT])
{
	return ns[STATE_RUNNING] + ns[STATE_RUNNABLE] + ns[STATE_BLOCKED];
}

/* 0 where `whole` is. */
static inline double share_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return 100 * share_of(part, whole);
}

#endif
