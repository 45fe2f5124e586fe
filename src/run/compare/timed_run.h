/* One run of a command with no profiler attached, and what the kernel counted of it. */
#ifndef RUN_COMPARE_TIMED_RUN_H
#define RUN_COMPARE_TIMED_RUN_H

#include "event/event.h"
#include "run/interrupts.h"

struct timed_count {
	double value; /* in the event's unit, scaled up for the time that it had no counter */
	char *absence; /* why there is no value, or NULL */
};

struct timed_run {
	struct target_result target;
	VECTOR(struct timed_count) counts; /* by event id */
};

/*
 * Fills a zeroed `run`. `stdio` is as rerun_begin() gives it. After a signal, which `interrupts`
 * then holds, the results mean nothing.
 */
struct error *timed_run_make(struct timed_run *run, char *const *command, const int stdio[3],
			     struct event_list *events, struct interrupts *interrupts);
void timed_run_deinit(struct timed_run *run);

#endif
