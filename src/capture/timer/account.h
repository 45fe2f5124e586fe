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
	uint64_t runnable_before_stop_ns;
	uint64_t given_ns[STATE_COUNT]; /* to stacks, so far */
	bool in_wait; /* a first piece of a wait has been delivered, and its last has not */
	uint64_t blocked_ns; /* in all, when it was last seen blocked or stopped */
};

/* Reads schedstat again. False if the thread is gone. */
bool account_read(struct account *account);

/* Each of these takes the time from the last reading. */

/* It is still in the wait that it was last seen in. */
void account_still_blocked(struct account *account);
/* It is in another wait. */
void account_new_wait(struct account *account, const struct raw_sighting *sighting, bool too_short);
/* It has been asked to stop. */
void account_expect_stop(struct account *account);
/*
 * We kept it stopped for about `held_ns`. If that was its only sleep since it was last seen, the
 * totals tell exactly. Returns the time that it settled on.
 */
uint64_t account_hold(struct account *account, uint64_t held_ns, bool only_sleep);
/* It was stopped. `stack` is where it was running, or NULL if it had only just woken. */
void account_stopped(struct account *account, const struct raw_stack *stack, uint32_t cpu,
		     uint64_t now_ns);
/* It has exited, or called exec. */
void account_end_wait(struct account *account, uint64_t now_ns);
/* Delivers its wait so far, and its totals. */
void account_sync(struct account *account);

#endif
