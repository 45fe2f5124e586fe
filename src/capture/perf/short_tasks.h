/*
 * A new task's clock starts afresh, so its samples come after one whole period, two, and so on.
 * Many short tasks would all be caught at the same few places, or not at all. The period of an
 * inherited event cannot be changed, but the event can be turned on and off. So every task inherits
 * a second, faster clock, and this decides when that takes the place of the usual one.
 */
#ifndef CAPTURE_PERF_SHORT_TASKS_H
#define CAPTURE_PERF_SHORT_TASKS_H

#include "capture/perf/feed.h"

/* Zeroed, it never turns the faster clock on. */
struct short_tasks {
	uint64_t period_ns; /* the usual one */
	bool is_fast, was_fast;
	uint64_t samples, lost_samples;

	/* Since the last decision. */
	uint64_t since_ns, sampled_ns;
	uint32_t exits;
};

/* Adds the faster clock to a feed that has just the default event, if the machine can bear it. */
void short_tasks_init(struct short_tasks *tasks, struct perf_feed *samples);
/* For the next run, whose events start on the usual clock. */
void short_tasks_reset(struct short_tasks *tasks);

/* Takes every event, in time order, with the samples weighed. */
void short_tasks_observe(struct short_tasks *tasks, const struct raw_event *event,
			 struct perf_feed *samples);

#endif
