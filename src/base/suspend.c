#include "base/suspend.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"

#define PATIENCE_NS (500 * NS_PER_MS)

static atomic_uint deferrals;
static atomic_bool is_due;

bool suspend_defer(void)
{
	/* Counted first, so that either we see that a stop is due, or it sees us. */
	atomic_fetch_add(&deferrals, 1);
	if (!atomic_load(&is_due))
		return true;
	suspend_allow();
	return false;
}

void suspend_allow(void)
{
	atomic_fetch_sub(&deferrals, 1);
}

static bool await_turn(void)
{
	uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
	while (atomic_load(&deferrals)) {
		if (clock_now_ns() > deadline_ns)
			return false;
		nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
	}
	sigset_t pending;
	sigpending(&pending);
	return !sigismember(&pending, SIGCONT);
}

bool suspend_process(int signal)
{
	atomic_store(&is_due, true);
	bool may_stop = await_turn();
	if (may_stop) {
		sigset_t stop, before;
		sigemptyset(&stop);
		sigaddset(&stop, signal);
		raise(signal);
		pthread_sigmask(SIG_UNBLOCK, &stop, &before);
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	}
	atomic_store(&is_due, false);
	return may_stop;
}
