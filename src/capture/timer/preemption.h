/*
 * For a thread that is pinned to one CPU: finds the thread that lost that CPU at the moment of our
 * wake-up, to us or to another, and has not run since. It stands where it was at that moment.
 */
#ifndef CAPTURE_TIMER_PREEMPTION_H
#define CAPTURE_TIMER_PREEMPTION_H

#include "base/map.h"
#include "capture/timer/task_files.h"

struct preempted_thread {
	uint32_t pid, tid;
	struct procfs_stat stat;
	struct raw_totals totals;
	uint64_t sleeps; /* voluntary switches */
};

/* What the wake-ups on one CPU have shown so far. */
struct preemption_history {
	unsigned int
		lazy_score; /* rises while the stamps of preempted threads are only near ours */
	uint64_t least_gap_ns; /* of those near stamps */
	struct index_map sleeps; /* by thread: its voluntary switches when it was last looked at */
	struct preempted_thread last; /* the one that was last found queued */
};

struct preemption {
	uint32_t cpu;
	struct task_files own_files, other_files;
	struct preemption_history *history; /* borrowed */
	bool has_stamps;
	struct raw_totals own; /* our schedstat, as last read */
	uint64_t slept_ns, woken_ns;
	uint64_t delay_ns; /* from the wake-up until we ran */
	uint64_t own_stamp; /* of the switch to us */
};

void preemption_history_deinit(struct preemption_history *history);

/* All but the second of these are for the pinned thread itself. */
void preemption_init(struct preemption *preemption, uint32_t cpu,
		     struct preemption_history *history);
void preemption_deinit(struct preemption *preemption);

/* The last thing to call before a sleep, and the first after it. That says if its end is known. */
void preemption_before_sleep(struct preemption *preemption);
bool preemption_after_sleep(struct preemption *preemption);

/* Whether this is that thread. If it was in the kernel, it may have gone on until it blocked. */
bool preemption_identify(struct preemption *preemption, uint32_t pid, uint32_t tid,
			 struct preempted_thread *out);
/* Whether the one that was identified has still not run, as of the moment that this returns. */
bool preemption_holds(struct preemption *preemption, const struct preempted_thread *thread);
/* Tells of a stop, which the kernel counts as a sleep. */
void preemption_note_stop(struct preemption *preemption, uint32_t tid);

#endif
