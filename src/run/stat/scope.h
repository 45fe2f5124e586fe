/* Whom one run counts: the tasks or the CPUs on which its events are opened. */
#ifndef RUN_STAT_SCOPE_H
#define RUN_STAT_SCOPE_H

#include "capture/capture.h"
#include "event/event.h"

struct scope {
	VECTOR(struct event_place) places; /* each is a task on any CPU, or any task on one CPU */
	bool is_our_child; /* which has yet to exec */
	bool is_spread; /* the places are our child on each CPU in turn */
	bool is_cpus;
	bool inherit;
	int cgroup_fd; /* or 0 */
};

/*
 * Fills a zeroed scope from the options, or with `child` where they name nobody. Fails where they
 * name what is not there, or may not be watched.
 */
struct error *scope_init(struct scope *scope, const struct capture_options *options, pid_t child);
void scope_deinit(struct scope *scope);

/* Gives our child a place on each CPU, since only such inherited events can have a ring. */
void scope_spread(struct scope *scope);

/* Whether all the processes and threads that the options name have exited. */
bool scope_has_ended(const struct capture_options *options);

#endif
