#include "analysis/query/totals.h"

#include "base/clock.h"

/* An idle thread runs for less than this share of its life, */
#define IDLE_RUNNING_SHARE 0.02
/* and wakes only to start, to end, and for a timer's ticks. */
#define IDLE_SWITCHES 12
#define IDLE_SWITCHES_PER_S 25
/* A shorter life may be nothing but one wait for a lock, unless the reason rules that out. */
#define IDLE_LIFE_NS (100 * NS_PER_MS)

static uint64_t overlap_ns(struct time_range range, uint64_t start_ns, uint64_t end_ns)
{
	return elapsed_ns(MAX(start_ns, range.from_ns),
			  range.to_ns ? MIN(end_ns, range.to_ns) : end_ns);
}

static uint64_t scale(uint64_t value, double factor)
{
	return factor < 1 ? (uint64_t)((double)value * factor) : value;
}

static void add_intervals(struct totals *totals, const struct query *query)
{
	vector_for_each(interval, &query->profile->intervals) {
		uint64_t within_ns =
			overlap_ns(query->filter.time, interval->start_ns, interval->end_ns);
		if (!within_ns || !query_has_thread(query, interval->thread))
			continue;
		double kept = share_of(within_ns, interval->end_ns - interval->start_ns);
		struct thread_totals *thread = &totals->of_thread[interval->thread];
		thread->ns[STATE_RUNNING] += scale(interval->running_ns, kept);
		thread->ns[STATE_RUNNABLE] += scale(interval->runnable_ns, kept);
		thread->ns[STATE_BLOCKED] += scale(interval->blocked_ns, kept);
		thread->switches += scale(interval->switches, kept);
		thread->seen = true;
	}
}

static bool counts_apply(const struct query *query)
{
	return query->profile->intervals.count && !query_filter_splits_threads(&query->filter);
}

static void add_threads(struct totals *totals, const struct profile *profile)
{
	AUTO(index_map_deinit) struct index_map processes = { 0 };
	for (size_t i = 0; i < profile->threads.count; i++) {
		const struct profile_thread *thread = &profile->threads.items[i];
		if (!totals->of_thread[i].seen || (thread->flags & THREAD_IDLE))
			continue;
		for (int state = 0; state < STATE_COUNT; state++)
			totals->ns[state] += totals->of_thread[i].ns[state];
		/* The stand-in for unseen tasks has no id. */
		totals->threads += thread->tid != 0;
		index_map_insert(&processes, key_pair(thread->run, thread->pid), NULL);
	}
	totals->processes = (uint32_t)index_map_count(&processes);
}

void totals_init(struct totals *totals, const struct query *query, const struct group_list *groups)
{
	const struct profile *profile = query->profile;
	const struct recording *recording = &profile->recording;
	bool counted = counts_apply(query);
	bool sampled_time = profile->events.count && query->unit == UNIT_NS;
	*totals = (struct totals){
		.wall_ns = MIN(recording->wall_ns,
			       overlap_ns(query->filter.time, 0, recording->end_ns)),
		.has_running = counted || sampled_time,
		.has_waits = recording->flags & RECORDING_WAITS,
		.of_thread = mem_alloc(profile->threads.count, sizeof(*totals->of_thread)),
	};
	if (counted)
		add_intervals(totals, query);
	vector_for_each(group, groups) {
		struct thread_totals *thread = &totals->of_thread[group->thread];
		thread->seen = true;
		if (!counted && (group->state != STATE_RUNNING ||
				 (sampled_time && group->event == query->event)))
			thread->ns[group->state] += group->weight;
	}
	add_threads(totals, profile);
}

void totals_deinit(struct totals *totals)
{
	free(totals->of_thread);
}

bool wait_is_idleness(const struct thread_totals *thread, enum wait_reason reason)
{
	uint64_t life_ns = states_sum(thread->ns);
	uint64_t ticks = life_ns / (NS_PER_S / IDLE_SWITCHES_PER_S);
	bool hardly_ran = share_of(thread->ns[STATE_RUNNING], life_ns) < IDLE_RUNNING_SHARE;
	if ((reason == REASON_FUTEX || reason == REASON_OTHER) && life_ns < IDLE_LIFE_NS)
		return false;
	switch (reason) {
	case REASON_FUTEX:
		/* It may be a lock with no name for it, so being woken again and again counts. */
		return hardly_ran && thread->switches <= IDLE_SWITCHES;
	case REASON_PARKED:
	case REASON_CHANNEL_RECEIVE:
	case REASON_CHANNEL_SELECT:
		return true;
	case REASON_CONDVAR:
	case REASON_SEMAPHORE:
	case REASON_POLL:
	case REASON_SIGNAL:
	case REASON_OTHER:
		return hardly_ran && thread->switches <= IDLE_SWITCHES + ticks;
	default:
		return false;
	}
}
