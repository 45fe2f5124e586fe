/*
 * One thread's time, for the timer method. The kernel counts running and runnable time exactly, and
 * the rest is blocked. Each look hands what has built up of these to the stack that it finds.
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
	struct raw_totals earlier; /* of the threads that had its id before an exec */
	uint64_t held_ns; /* in our stops, which counts as runnable */
	uint64_t stops;
	uint64_t given_ns[STATE_COUNT]; /* to stacks, so far */
	bool in_wait; /* a first piece of a wait has been delivered, and its last has not */
	uint64_t woken_ns; /* when it was first seen to have run since that wait, or 0 */
	uint64_t woken_runnable_ns; /* in all, by then */
	uint64_t blocked_ns; /* in all, when it was last seen blocked or preempted */
};

/* Reads schedstat again. False if the thread is gone. */
bool account_read(struct account *account);

/* Takes the place of a reading, for a thread that we had just taken off its CPU. */
void account_preempted(struct account *account, const struct raw_totals *totals, uint64_t time_ns);

/* Each of these takes the time from the last reading. */

/* It is still in the wait that it was last seen in. */
void account_still_blocked(struct account *account);
/* It is in another wait. */
void account_new_wait(struct account *account, const struct raw_sighting *sighting, bool too_short);
/* It has run since it was last seen blocked. */
void account_awake(struct account *account);
/*
 * We kept it stopped for about `held_ns`. If that was its only sleep since it was last seen, the
 * totals tell exactly.
 */
void account_hold(struct account *account, uint64_t held_ns, bool only_sleep);
/* Delivers a sample, whose period is cut to the running time that no sample has yet. */
void account_sample(struct account *account, const struct raw_sample *sample, uint32_t cpu);
/* It has called exec. */
void account_end_wait(struct account *account, uint64_t now_ns);
/* It has exited. */
void account_end(struct account *account);
/* Delivers its wait so far, and its totals. */
void account_sync(struct account *account);

#endif
