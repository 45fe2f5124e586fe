#include "capture/timer/account.h"

#include "base/clock.h"
#include "capture/procfs.h"

/* Less runnable time than this waits for more, rather than make a sample of its own. */
#define LEAST_RUNNABLE_NS (2 * NS_PER_MS)
/* More than this waits no longer for a sample to give it a stack. */
#define MOST_RUNNABLE_NS (200 * NS_PER_MS)
/* About the time between two looks. */
#define SHORT_WAIT_NS (2 * NS_PER_MS)
/* Unseen waits are delivered without a stack once they add up to this, or to that at a sync. */
#define UNSEEN_MAX_NS (250 * NS_PER_MS)
#define UNSEEN_LEFT_MAX_NS (2 * NS_PER_MS)

static struct raw_totals counted_by_kernel(const struct account *account)
{
	struct raw_totals totals = procfs_totals_since(&account->base, &account->read);
	totals.running_ns += account->earlier.running_ns;
	totals.runnable_ns += account->earlier.runnable_ns;
	totals.switches += account->earlier.switches;
	return totals;
}

/*
 * Since Linux 6.12 the time in a run queue can include a whole sleep. A thread that stayed off the
 * CPU from one look to another cannot have queued or run for longer than it is since then.
 */
static void take_reading(struct account *account, const struct raw_totals *now, uint64_t time_ns)
{
	account->read = *now;
	account->read_ns = time_ns;
	if (!account->is_long)
		return;
	struct raw_totals counted = counted_by_kernel(account);
	counted.runnable_ns += account->held_ns;
	struct raw_totals since = procfs_totals_since(&account->seen, &counted);
	uint64_t excess_ns =
		elapsed_ns(time_ns, account->blocked_at_ns + since.running_ns + since.runnable_ns);
	if (excess_ns > SHORT_WAIT_NS)
		account->base.runnable_ns +=
			MIN(since.runnable_ns,
			    excess_ns + account->wait_seen_ns - account->blocked_at_ns);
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
	take_reading(account, &now, clock_now_ns());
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

static void deliver_wait(const struct account *account, struct raw_wait wait, uint64_t time_ns)
{
	struct raw_event event = raw_event_at(RAW_WAIT, account->pid, account->tid, time_ns);
	wait.blocked_weight_ns += wait.blocked_ns;
	wait.runnable_weight_ns += wait.runnable_ns;
	wait.estimated = true;
	event.wait = wait;
	raw_deliver(account->sink, &event);
}

/* Adds the time of unseen waits to a wait's weight, with up to `most_ns` of it blocked. */
static void take_unseen(struct account *account, uint64_t most_ns, struct raw_wait *wait)
{
	if (!account->unseen_blocked_ns)
		return;
	wait->blocked_weight_ns = MIN(most_ns, account->unseen_blocked_ns);
	double share = (double)wait->blocked_weight_ns / (double)account->unseen_blocked_ns;
	wait->runnable_weight_ns = (uint64_t)(share * (double)account->unseen_runnable_ns);
	account->unseen_blocked_ns -= wait->blocked_weight_ns;
	account->unseen_runnable_ns -= MIN(wait->runnable_weight_ns, account->unseen_runnable_ns);
}

static void deliver_unseen(struct account *account, uint64_t time_ns)
{
	struct raw_wait unseen = { .blocked_ns = 1, .cause.reason = REASON_OTHER };
	take_unseen(account, UINT64_MAX, &unseen);
	deliver_wait(account, unseen, time_ns);
}

static uint64_t take_extra(struct account *account)
{
	uint64_t extra_ns = MIN(account->long_extra_ns, account->unseen_blocked_ns);
	account->unseen_blocked_ns -= extra_ns;
	return extra_ns;
}

/* A later piece of a wait has no stack: the recorder keeps the first piece's. */
static void deliver_seen_piece(struct account *account)
{
	struct raw_wait piece = { .blocked_ns = account->wait_ns, .unfinished = true };
	if (account->in_wait && account->wait_ns)
		deliver_wait(account, piece, account->wait_seen_ns);
	account->wait_ns = 0;
}

static void close_wait(struct account *account, uint64_t blocked_ns, uint64_t queued_ns)
{
	uint64_t short_ns = account->first_ns + blocked_ns;
	if (account->is_long)
		blocked_ns += account->early_extra_ns + take_extra(account);
	deliver_seen_piece(account);
	/* Without blocked time in its last piece, the wait would seem never to have ended. */
	struct raw_wait last = { .blocked_ns = blocked_ns ?: 1, .runnable_ns = queued_ns };
	if (!account->is_long && short_ns < SHORT_WAIT_NS)
		take_unseen(account, elapsed_ns(short_ns, account->stands_for_ns), &last);
	deliver_wait(account, last,
		     MIN(account->wait_seen_ns + blocked_ns + queued_ns, account->read_ns));
	account->in_wait = account->is_long = false;
}

/*
 * Shares out the time since it was last seen, and closes the wait that it was in then. Returns the
 * share of the wait that it is in now.
 */
static uint64_t share_out(struct account *account, uint64_t unseen_count, bool is_blocked)
{
	struct raw_totals totals = totals_of(account);
	struct raw_totals since = procfs_totals_since(&account->seen, &totals);
	uint64_t blocked_ns = elapsed_ns(account->seen.blocked_ns, totals.blocked_ns);
	totals.blocked_ns = account->seen.blocked_ns + blocked_ns;
	account->seen = totals;

	/* It queued once after each wait that ended, and once after each preemption. */
	uint64_t ended_count = unseen_count + account->in_wait;
	uint64_t each_blocked_ns = blocked_ns / MAX(ended_count + is_blocked, 1);
	/* After a long gap between looks, there is no telling which of several waits filled it. */
	if (ended_count + is_blocked > 1)
		each_blocked_ns = MIN(each_blocked_ns, account->look_ns);
	uint64_t each_queued_ns = since.runnable_ns / MAX(MAX(since.switches, ended_count), 1);
	account->unseen_blocked_ns +=
		blocked_ns - each_blocked_ns * (account->in_wait + is_blocked);
	account->unseen_runnable_ns += each_queued_ns * unseen_count;
	account->preempted_ns += since.runnable_ns - each_queued_ns * ended_count;

	/* Unseen waits are short, so a long one is likely to have had as much as all of them. */
	uint64_t long_ns = blocked_ns / MAX(account->in_wait + is_blocked + (unseen_count > 0), 1);
	account->long_extra_ns = MIN(elapsed_ns(each_blocked_ns, long_ns), SHORT_WAIT_NS);
	if (account->in_wait)
		close_wait(account, each_blocked_ns, each_queued_ns);
	uint64_t current_ns = is_blocked ? each_blocked_ns : 0;
	if (account->unseen_blocked_ns > UNSEEN_MAX_NS)
		deliver_unseen(account, account->read_ns - current_ns);
	return current_ns;
}

void account_still_blocked(struct account *account, bool by_state)
{
	if (by_state)
		account->blocked_at_ns = account->read_ns;
	uint64_t blocked_ns = elapsed_ns(account->seen.blocked_ns, totals_of(account).blocked_ns);
	account->seen.blocked_ns += blocked_ns;
	account->wait_ns += account->in_wait ? blocked_ns : 0;
	account->wait_seen_ns = account->read_ns;
	if (account->in_wait && !account->is_long)
		account->early_extra_ns = take_extra(account);
	account->is_long = account->in_wait;
}

void account_new_wait(struct account *account, const struct raw_inspection *inspection,
		      bool too_short, uint64_t wait_count)
{
	/* A piece without blocked time would be no wait, and would name no cause. */
	struct raw_wait first = { .blocked_ns =
					  share_out(account, MAX(wait_count, 1) - 1, true) ?: 1,
				  .cause = inspection->cause,
				  .stack = inspection->stack,
				  .too_short = too_short,
				  .unfinished = true };
	deliver_wait(account, first, account->read_ns);
	account->in_wait = true;
	account->first_ns = first.blocked_ns;
	account->stands_for_ns = account->is_late || too_short ? 0 : account->look_ns;
	account->wait_seen_ns = account->blocked_at_ns = account->read_ns;
}

void account_preempted(struct account *account, const struct raw_totals *totals, uint64_t time_ns)
{
	take_reading(account, totals, time_ns);
}

void account_hold(struct account *account, uint64_t held_ns, bool only_sleep)
{
	uint64_t unexplained_ns =
		elapsed_ns(account->seen.blocked_ns, totals_of(account).blocked_ns);
	account->held_ns +=
		only_sleep && !account->in_wait ? unexplained_ns : MIN(held_ns, unexplained_ns);
	account->stops++;
}

void account_awake(struct account *account, uint64_t wait_count)
{
	/* With no wait at all, any blocked time is only an error in the reading's time. */
	if (wait_count || account->in_wait) {
		share_out(account, wait_count, false);
		return;
	}
	struct raw_totals totals = totals_of(account);
	account->preempted_ns += elapsed_ns(account->seen.runnable_ns, totals.runnable_ns);
	totals.blocked_ns = account->seen.blocked_ns;
	account->seen = totals;
}

void account_sample(struct account *account, const struct raw_sample *sample, uint32_t cpu)
{
	if (!sample->in_kernel && account->preempted_ns >= LEAST_RUNNABLE_NS) {
		struct raw_wait queued = { .runnable_ns = account->preempted_ns,
					   .stack = sample->stack };
		deliver_wait(account, queued, account->read_ns);
		account->preempted_ns = 0;
	}
	struct raw_event event =
		raw_event_at(RAW_SAMPLE, account->pid, account->tid, account->read_ns);
	event.cpu = cpu;
	event.sample = *sample;
	event.sample.period =
		MIN(sample->period, elapsed_ns(account->sampled_ns, totals_of(account).running_ns));
	account->sampled_ns += event.sample.period;
	if (event.sample.period)
		raw_deliver(account->sink, &event);
}

static void deliver_totals(const struct account *account, uint64_t time_ns)
{
	struct raw_event event = raw_event_at(RAW_TOTALS, account->pid, account->tid, time_ns);
	event.totals = totals_of(account);
	event.totals.blocked_ns -= MIN(event.totals.blocked_ns, account->read_ns - time_ns);
	raw_deliver(account->sink, &event);
}

static void deliver_preempted(struct account *account)
{
	deliver_wait(account, (struct raw_wait){ .runnable_ns = account->preempted_ns },
		     account->read_ns);
	account->preempted_ns = 0;
}

void account_end(struct account *account)
{
	account_awake(account, 0);
	if (account->unseen_blocked_ns > UNSEEN_LEFT_MAX_NS)
		deliver_unseen(account, account->read_ns);
	if (account->preempted_ns >= LEAST_RUNNABLE_NS)
		deliver_preempted(account);
	deliver_totals(account, account->read_ns);
}

void account_sync(struct account *account)
{
	deliver_seen_piece(account);
	if (!account->in_wait && account->unseen_blocked_ns > UNSEEN_LEFT_MAX_NS)
		deliver_unseen(account, account->read_ns);
	uint64_t queued_ns = elapsed_ns(account->seen.runnable_ns, totals_of(account).runnable_ns);
	if (queued_ns + (account->in_wait ? 0 : account->preempted_ns) > MOST_RUNNABLE_NS) {
		account_awake(account, 0);
		deliver_preempted(account);
	}
	/* The kernel has yet to count a turn that goes on, on a CPU or in its queue. */
	uint64_t uncounted_ns = elapsed_ns(account->seen.blocked_ns, totals_of(account).blocked_ns);
	deliver_totals(account, account->read_ns - uncounted_ns);
}
