/* Which events `stat` counts, and in which run of the command. */
#ifndef RUN_STAT_PLAN_H
#define RUN_STAT_PLAN_H

#include "event/event.h"
#include "run/stat/stat.h"

struct plan {
	struct event_list events;
	unsigned int *pass_of; /* by id */
	unsigned int passes;
	struct stat_metrics metrics; /* that were asked for, for the result to take */
};

/* Fills a zeroed plan. */
struct error *plan_init(struct plan *plan, const struct stat_options *options);
void plan_deinit(struct plan *plan);

/* Appends what to count for each system call. */
struct error *plan_syscall_events(const struct stat_options *options, struct event_list *events);

/* Whether it takes one of the processor's few counters. */
bool plan_needs_counter(const struct event *event);

#endif
