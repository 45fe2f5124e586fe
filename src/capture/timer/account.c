#include "capture/timer/account.h"

#include "base/clock.h"
#include "capture/procfs.h"

/* Less runnable time than this waits for more, rather than make a sample of its own. */
#define LEAST_RUNNABLE_NS (2 * NS_PER_MS)

static struct raw_totals counted_by_kernel(const struct account *account)
{
	struct raw_totals totals = procfs_totals_since(&account->base, &account->read);
	totals.running_ns += account->earlier.running_ns;
	totals.runnable_ns += account->earlier.runnable_ns;
	totals.switches += account->earlier.switches;
	return totals;
}

bool account_read(struct account *account)
{
	struct raw_totals now;
	if (!procfs_read_schedstat(account->pid, account->tid, &now))
		return false;
	/* A thread that calls exec takes the main thread's id, and brings its own totals. */
	if (now.running_ns < account->read.running_ns) {
		account->earlier = counted_by_kernel(account);
		account->base = now;
	}
	account->read = now;
	return true;
}

/* The blocked time is right only while the thread is off the CPU and its run queue. */
static struct raw_totals totals_of(const struct account *account)
{
	struct raw_totals totals = counted_by_kernel(account);
	totals.runnable_ns += account->held_ns;
	totals.switches -= MIN(totals.switches, account->stops);
	totals.blocked_ns = elapsed_ns(account->start_ns + totals.running_ns + totals.runnable_ns,
				       account->read_ns);
	return totals;
}

/* What is not yet given of a total, which from now on is. */
static uint64_t give(struct account *account, enum thread_state state, uint64_t total_ns)
{
	uint64_t ns = elapsed_ns(account->given_ns[state], total_ns);
	account->given_ns[state] += ns;
	return ns;
}

static void deliver_wait(const struct account *account, struct raw_wait wait, uint64_t time_ns)
{
	struct raw_event event = raw_event_at(RAW_WAIT, account->pid, account->tid, time_ns);
	wait.blocked_weight_ns = wait.blocked_ns;
	wait.runnable_weight_ns = wait.runnable_ns;
	wait.estimated = true;
	event.wait = wait;
	raw_deliver(account->sink, &event);
}

/* A later piece of a wait has no stack: the recorder keeps the first piece's. */
static void close_wait(struct account *account, uint64_t blocked_total_ns,
		       uint64_t runnable_total_ns, uint64_t time_ns)
{
	if (!account->in_wait)
		return;
	account->in_wait = false;
	/* What it has queued since it ran again was for a preemption, and not for this wait. */
	if (account->woken_ns) {
		time_ns = MIN(time_ns, account->woken_ns);
		runnable_total_ns = MIN(runnable_total_ns, account->woken_runnable_ns);
	}
	account->woken_ns = 0;
	struct raw_wait last = {
		.blocked_ns = give(account, STATE_BLOCKED, blocked_total_ns),
		.runnable_ns = give(account, STATE_RUNNABLE, runnable_total_ns),
	};
	deliver_wait(account, last, time_ns);
}

void account_still_blocked(struct account *account)
{
	account->blocked_ns = totals_of(account).blocked_ns;
}

void account_new_wait(struct account *account, const struct raw_sighting *sighting, bool too_short)
{
	/* Nothing says how the time between two looks fell to the wait before and to this one. */
	uint64_t blocked_ns = totals_of(account).blocked_ns;
	uint64_t between_ns = elapsed_ns(account->blocked_ns, blocked_ns);
	close_wait(account, blocked_ns - between_ns / 2, totals_of(account).runnable_ns,
		   account->read_ns - between_ns / 2);

	/* A piece without blocked time would be no wait, and would name no cause. */
	struct raw_wait first = { .blocked_ns = give(account, STATE_BLOCKED, blocked_ns) ?: 1,
				  .cause = sighting->cause,
				  .stack = sighting->stack,
				  .too_short = too_short,
				  .unfinished = true };
	deliver_wait(account, first, account->read_ns);
	account->in_wait = true;
	account->blocked_ns = blocked_ns;
}

void account_awake(struct account *account)
{
	if (!account->in_wait || account->woken_ns)
		return;
	account->woken_ns = account->read_ns;
	account->woken_runnable_ns = totals_of(account).runnable_ns;
}

void account_preempted(struct account *account, const struct raw_totals *totals, uint64_t time_ns)
{
	account->read = *totals;
	account->read_ns = time_ns;
}

void account_hold(struct account *account, uint64_t held_ns, bool only_sleep)
{
	uint64_t unexplained_ns = elapsed_ns(account->blocked_ns, totals_of(account).blocked_ns);
	account->held_ns +=
		only_sleep && !account->in_wait ? unexplained_ns : MIN(held_ns, unexplained_ns);
	account->stops++;
}

void account_sample(struct account *account, const struct raw_sample *sample, uint32_t cpu)
{
	struct raw_totals totals = totals_of(account);
	account->blocked_ns = totals.blocked_ns;
	account_awake(account);
	close_wait(account, totals.blocked_ns, totals.runnable_ns, account->read_ns);
	if (!sample->in_kernel &&
	    totals.runnable_ns >= account->given_ns[STATE_RUNNABLE] + LEAST_RUNNABLE_NS) {
		uint64_t runnable_ns = give(account, STATE_RUNNABLE, totals.runnable_ns);
		deliver_wait(
			account,
			(struct raw_wait){ .runnable_ns = runnable_ns, .stack = sample->stack },
			account->read_ns);
	}
	struct raw_event event =
		raw_event_at(RAW_SAMPLE, account->pid, account->tid, account->read_ns);
	event.cpu = cpu;
	event.sample = *sample;
	event.sample.period =
		give(account, STATE_RUNNING,
		     MIN(totals.running_ns, account->given_ns[STATE_RUNNING] + sample->period));
	if (event.sample.period)
		raw_deliver(account->sink, &event);
}

void account_end_wait(struct account *account, uint64_t now_ns)
{
	struct raw_totals totals = totals_of(account);
	close_wait(account, MAX(account->blocked_ns, totals.blocked_ns), totals.runnable_ns,
		   now_ns);
}

static void deliver_totals(const struct account *account, uint64_t time_ns)
{
	struct raw_event event = raw_event_at(RAW_TOTALS, account->pid, account->tid, time_ns);
	event.totals = totals_of(account);
	event.totals.blocked_ns -= MIN(event.totals.blocked_ns, account->read_ns - time_ns);
	raw_deliver(account->sink, &event);
}

void account_end(struct account *account)
{
	account_end_wait(account, account->read_ns);
	deliver_totals(account, account->read_ns);
}

void account_sync(struct account *account)
{
	if (account->in_wait && account->blocked_ns > account->given_ns[STATE_BLOCKED]) {
		struct raw_wait piece = { .blocked_ns =
						  give(account, STATE_BLOCKED, account->blocked_ns),
					  .unfinished = true };
		deliver_wait(account, piece, account->read_ns);
	}
	/* The kernel has yet to count a turn that goes on, on a CPU or in its queue. */
	uint64_t uncounted_ns = elapsed_ns(account->blocked_ns, totals_of(account).blocked_ns);
	deliver_totals(account, account->read_ns - uncounted_ns);
}
