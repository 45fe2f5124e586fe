/*
 * One thread's time, for the timer method. The kernel counts running and runnable time exactly, and
 * the rest is blocked. What has built up between two looks is shared evenly among the waits that
 * the kernel counted there. A short wait that a look finds stands for those that no look found,
 * too. No look stands for more than the time planned between two: the rest is of unknown waits.
 */
#ifndef CAPTURE_TIMER_ACCOUNT_H
#define CAPTURE_TIMER_ACCOUNT_H

#include "capture/raw.h"

struct account {
	const struct raw_sink *sink;
	uint32_t pid, tid;
	uint64_t start_ns;
	struct raw_totals base; /* schedstat at `start_ns` */
	struct raw_totals read; /* schedstat as it was last read, at `read_ns` */
	uint64_t read_ns;
	uint64_t look_ns; /* the time planned between two looks */
	bool is_late; /* the scheduler chose the moment of this look, and not chance */
	struct raw_totals earlier; /* of the threads that had its id before an exec */
	uint64_t held_ns; /* in our stops, which counts as runnable */
	uint64_t stops;
	/* The totals when it was last seen blocked or preempted: only then are they exact. */
	struct raw_totals seen;
	uint64_t sampled_ns; /* running time that samples have */
	bool in_wait; /* a first piece of a wait has been delivered, and its last has not */
	uint64_t wait_seen_ns; /* when it was last seen in a wait */
	uint64_t blocked_at_ns; /* when its state last showed that it was not queued yet */
	bool is_long; /* more than one look has found it in that wait */
	uint64_t first_ns; /* the share of that wait before the first look */
	uint64_t stands_for_ns; /* the time that that look stands for */
	/* A long wait's, from before it was seen: its last piece bears it. */
	uint64_t early_extra_ns;
	uint64_t long_extra_ns; /* what more it gets of that time, if it turns out long */
	/* Not delivered yet. */
	uint64_t wait_ns, preempted_ns;
	uint64_t unseen_blocked_ns, unseen_runnable_ns; /* of waits that fell between looks */
};

/* Reads schedstat again. False if the thread is gone. */
bool account_read(struct account *account);

/* Takes the place of a reading, for a thread that we had just taken off its CPU. */
void account_preempted(struct account *account, const struct raw_totals *totals, uint64_t time_ns);

/* Each of these takes the time from the last reading. */

/* It is still in the wait that it was last seen in: by its state, or as it has not run since. */
void account_still_blocked(struct account *account, bool by_state);
/* It is in another wait. `wait_count` is how many it has begun since it was last seen. */
void account_new_wait(struct account *account, const struct raw_inspection *inspection,
		      bool too_short, uint64_t wait_count);
/*
 * We kept it stopped for about `held_ns`. If that was its only sleep since it was last seen, the
 * totals tell exactly.
 */
void account_hold(struct account *account, uint64_t held_ns, bool only_sleep);
/* It is in no wait, and has begun so many since it was last seen. */
void account_awake(struct account *account, uint64_t wait_count);
/* Delivers a sample, whose period is cut to the running time that no sample has yet. */
void account_sample(struct account *account, const struct raw_sample *sample, uint32_t cpu);
/* It has exited. */
void account_end(struct account *account);
/* Delivers its wait so far, and its totals. */
void account_sync(struct account *account);

#endif
