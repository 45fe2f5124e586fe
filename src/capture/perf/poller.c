#include "capture/perf/poller.h"

#include <errno.h>

#include "base/clock.h"
#include "capture/procfs.h"

/* The mean time between polls: while threads are blocking, and long after the last one did. */
#define BUSY_INTERVAL_NS (800 * NS_PER_US)
#define QUIET_INTERVAL_NS (16 * NS_PER_MS)
#define LOCK_INTERVAL_NS (1500 * NS_PER_US) /* at most, while a lock may change hands */
/*
 * A holder's samples count between two readings, so a second one follows while it may still hold.
 */
#define SECOND_READING_NS (300 * NS_PER_US)
#define QUIET_DIVISOR 32
/* Between polls we rest this many times as long as the last one took. */
#define REST_FACTOR 8
#define MAX_REST_NS (6 * NS_PER_MS)

#define LOOKS_PER_POLL 8
#define MAX_LOOKS_PER_POLL 64
#define TOTALS_PER_POLL 8
#define OWNERS_PER_POLL 32
#define WAKE_CHECKS_PER_POLL 8 /* on average */
#define RECHECKS_PER_POLL 1024
#define LONG_WAIT_NS (50 * NS_PER_MS)

void poller_init(struct poller *poller, struct tracker *tracker, struct stream_list *streams)
{
	*poller = (struct poller){ .tracker = tracker,
				   .streams = streams,
				   .random = { clock_now_ns() } };
	inspector_init(&poller->inspector, tracker->options, tracker->sink);
}

void poller_deinit(struct poller *poller)
{
	inspector_deinit(&poller->inspector);
	vector_deinit(&poller->inspected);
}

static bool wants_look(const struct tracked *thread)
{
	return thread && thread->blocked && !thread->inspected && !thread->hidden;
}

static void look_at(struct poller *poller, struct tracked *thread, uint32_t tid)
{
	if (thread->arch == ARCH_UNKNOWN)
		thread->arch = procfs_process_arch(thread->pid);
	struct raw_event event = raw_event_at(RAW_INSPECTION, thread->pid, tid, 0);
	enum look look = inspector_inspect(&poller->inspector, thread->pid, tid, thread->arch,
					   &event.inspection);
	thread->inspected = true;
	thread->hidden = look == LOOK_DENIED;
	thread->owner_address = look == LOOK_BLOCKED ? event.inspection.cause.owner_address : 0;
	if (thread->owner_address)
		poller->next_ns = MIN(poller->next_ns, clock_now_ns() + SECOND_READING_NS);
	if (look == LOOK_BLOCKED && !thread->in_inspected) {
		thread->in_inspected = true;
		vector_push(&poller->inspected, tid);
	}
	if (look != LOOK_BLOCKED && look != LOOK_RUNNING)
		return;
	event.time_ns = streams_catch_up(poller->streams);
	raw_deliver(poller->tracker->sink, &event);
}

static uint32_t take_at_random(struct id_list *list, struct random *random)
{
	uint32_t *slot = &list->items[random_below(random, list->count)];
	uint32_t tid = *slot;
	*slot = list->items[--list->count];
	return tid;
}

/* The threads are drawn first, so that what a look brings to light cannot steer the next. */
static void look_around(struct poller *poller)
{
	struct tracker *tracker = poller->tracker;
	size_t budget = MIN(LOOKS_PER_POLL + tracker->uninspected.count / 16, MAX_LOOKS_PER_POLL);
	uint32_t drawn[MAX_LOOKS_PER_POLL];
	size_t count = 0;
	while (count < budget && tracker->uninspected.count) {
		uint32_t tid = take_at_random(&tracker->uninspected, &poller->random);
		struct tracked *thread = tracker_find(tracker, tid);
		if (thread)
			thread->in_uninspected = false;
		if (wants_look(thread))
			drawn[count++] = tid;
	}
	for (size_t i = 0; i < count; i++) {
		struct tracked *thread = tracker_find(tracker, drawn[i]);
		if (wants_look(thread))
			look_at(poller, thread, drawn[i]);
	}
}

static void read_owner(struct poller *poller, const struct tracked *thread, uint32_t tid)
{
	struct raw_event event = inspector_read_owner(thread->pid, tid, thread->owner_address);
	poller->owner_read_ns = event.time_ns;
	raw_deliver(poller->tracker->sink, &event);
}

/*
 * The kernel's total will say how long it was runnable, but not if the thread exits first. And on
 * Linux 6.18 that total takes in a whole sleep now and then.
 */
static bool is_woken(struct poller *poller, const struct tracked *thread, uint32_t tid)
{
	struct raw_event event = raw_event_at(RAW_INSPECTION, thread->pid, tid, 0);
	event.inspection.began_ns = clock_now_ns();
	struct procfs_syscall entry;
	bool is_blocked = procfs_read_syscall(thread->pid, tid, &entry);
	if (!is_blocked && errno != EAGAIN)
		return false;
	if (!is_blocked)
		event.inspection = (struct raw_inspection){ clock_now_ns(), { REASON_CPU } };
	event.time_ns = streams_catch_up(poller->streams);
	raw_deliver(poller->tracker->sink, &event);
	return !is_blocked;
}

/* While a thread waits, its lock may change hands and it may be woken. No record tells of that. */
static void recheck_inspected(struct poller *poller)
{
	struct id_list *inspected = &poller->inspected;
	size_t owners = 0;
	for (size_t left = MIN(inspected->count, RECHECKS_PER_POLL);
	     left && owners < OWNERS_PER_POLL; left--) {
		size_t index = poller->next_inspected % inspected->count;
		uint32_t tid = inspected->items[index];
		struct tracked *thread = tracker_find(poller->tracker, tid);
		bool waits = thread && thread->blocked && thread->inspected;
		if (waits && thread->owner_address) {
			read_owner(poller, thread, tid);
			owners++;
		}
		if (waits &&
		    random_below(&poller->random, inspected->count) < WAKE_CHECKS_PER_POLL) {
			waits = !is_woken(poller, thread, tid);
			thread = tracker_find(poller->tracker, tid);
		}
		poller->next_inspected = index + waits;
		if (waits)
			continue;
		if (thread)
			thread->in_inspected = false;
		inspected->items[index] = inspected->items[--inspected->count];
	}
}

static void read_totals(struct poller *poller, uint32_t pid, uint32_t tid)
{
	struct raw_totals totals;
	bool is_read = procfs_read_schedstat(pid, tid, &totals);
	bool is_gone = !is_read && (errno == ENOENT || errno == ESRCH) && !procfs_process_of(tid);
	uint64_t now_ns = streams_catch_up(poller->streams);
	if (is_read)
		tracker_deliver_totals(poller->tracker, tid, &totals, now_ns);
	/* One that called exec is still there, under the id of its process. */
	else if (is_gone && poller->tracker->records_lost)
		tracker_drop(poller->tracker, tid, now_ns);
}

static void read_woken(struct poller *poller)
{
	struct tracker *tracker = poller->tracker;
	for (int i = 0; i < TOTALS_PER_POLL && tracker->woken.count; i++) {
		uint32_t tid = take_at_random(&tracker->woken, &poller->random);
		struct tracked *thread = tracker_find(tracker, tid);
		if (!thread)
			continue;
		thread->in_woken = false;
		read_totals(poller, thread->pid, tid);
	}
}

void poller_poll(struct poller *poller)
{
	struct tracker *tracker = poller->tracker;
	bool is_early =
		poller->next_ns < poller->next_round_ns && clock_now_ns() < poller->next_round_ns;
	poller->next_ns = is_early ? poller->next_round_ns : UINT64_MAX;
	if (is_early) {
		recheck_inspected(poller);
		return;
	}
	uint64_t cost_ns = 0;
	if (tracker->uninspected.count || tracker->woken.count || poller->inspected.count) {
		uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
		recheck_inspected(poller);
		look_around(poller);
		read_woken(poller);
		cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	}
	uint64_t now_ns = clock_now_ns();
	uint64_t quiet_ns =
		tracker->uninspected.count ? 0 : elapsed_ns(tracker->last_block_ns, now_ns);
	bool watches_lock = elapsed_ns(poller->owner_read_ns, now_ns) < QUIET_INTERVAL_NS;
	uint64_t mean_ns = MIN(MAX(quiet_ns / QUIET_DIVISOR, BUSY_INTERVAL_NS),
			       watches_lock ? LOCK_INTERVAL_NS : QUIET_INTERVAL_NS);
	/* A first look at a new binary is slow once, which is no reason for a long rest. */
	uint64_t rest_ns =
		MIN(cost_ns * REST_FACTOR, MAX_REST_NS * (1 + !!tracker->uninspected.count));
	mean_ns = MAX(mean_ns, rest_ns);
	poller->next_round_ns =
		now_ns + mean_ns / 4 + random_below(&poller->random, mean_ns * 3 / 2);
	poller->next_ns = MIN(poller->next_ns, poller->next_round_ns);
}

void poller_sweep(struct poller *poller)
{
	struct tracker *tracker = poller->tracker;
	uint64_t now_ns = streams_catch_up(poller->streams);
	AUTO(vector_deinit) struct id_list tids = { 0 };
	tracker_list(tracker, &tids);
	vector_for_each(tid, &tids) {
		struct tracked *thread = tracker_find(tracker, *tid);
		if (wants_look(thread) && elapsed_ns(thread->switched_ns, now_ns) >= LONG_WAIT_NS)
			look_at(poller, thread, *tid);
		thread = tracker_find(tracker, *tid);
		if (thread && (thread->ran || tracker->records_lost))
			read_totals(poller, thread->pid, *tid);
	}
}
