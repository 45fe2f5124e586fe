/* The open counters of one run. */
#ifndef RUN_STAT_COUNTERS_H
#define RUN_STAT_COUNTERS_H

#include "run/stat/plan.h"
#include "run/stat/scope.h"
#include "run/stat/table.h"

/* The plan, the scope and the table outlive the counters. */
struct counters {
	struct plan *plan;
	const struct scope *scope;
	unsigned int pass;
	bool is_delayed; /* they wait for counters_enable() */
	/* Lets the caller add to an event's attributes; or NULL. */
	void (*prepare)(struct perf_event_attr *attr);

	int *fds; /* for each place, one for each event; -1 where it is not open */
	bool *leads; /* likewise: whether that one leads its group */
};

/* Set the first fields beforehand. An event that does not open gets its reason in `table`. */
struct error *counters_open(struct counters *counters, struct stat_table *table);
void counters_deinit(struct counters *counters);

/* Those of our own child start by themselves, at its exec. */
void counters_start(const struct counters *counters);
void counters_enable(const struct counters *counters, bool enable);

/* Whether the event of this id is open at this place. */
bool counters_have(const struct counters *counters, size_t place, size_t id);

/* Adds one event's reading to those of the other events and CPUs that make up one count. */
void counters_add_part(const struct event *event, struct counter_reading part,
		       struct counter_reading *sum);

/* One for each place and id, by place; a spread scope's are all in the first. The caller frees
 * them. */
struct counter_reading *counters_read(const struct counters *counters);

#endif
