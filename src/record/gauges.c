#include "record/gauges.h"

#include "base/clock.h"
#include "base/statistics.h"

/* Readings begin this often, so that a short program has some, and then slow down. */
#define FIRST_INTERVAL_NS (5 * NS_PER_MS)
#define INTERVAL_NS (50 * NS_PER_MS)
/* A process that is younger is still loading, and its memory says nothing of its peak. */
#define LEAST_AGE_NS (20 * NS_PER_MS)
/* Before Linux 6.2, a thread adds its pages to the count only every 64 faults. */
#define LEAST_PEAK_BYTES (256 << 10)
#define PROCESSES_PER_POLL 16
#define MEMORY_STEP 64 /* a smaller change than one part in this many is not stored */
#define QUOTA_SEARCH_INTERVAL_NS NS_PER_S
/* A quota is refilled once a period, which is at least this long. */
#define THROTTLE_MIN_NS NS_PER_MS
/* How far the clock is ahead of the events that are being recorded, at most. */
#define EVENT_LAG_NS (25 * NS_PER_MS)

static void read_memory(struct recorder *recorder, struct process *process)
{
	const struct host *host = recorder->options.host;
	struct profile_memory memory = { recorder->gauges_ns, .process = process->main_thread };
	const struct thread *first = tasks_find(&recorder->tasks, process->pid);
	bool is_young = first && !(first->row.flags & THREAD_PREEXISTING) &&
			recorder->gauges_ns < first->row.start_ns + LEAST_AGE_NS;
	if (is_young || !host->read_resident(host->context, process->pid, &memory) ||
	    memory.peak_bytes < LEAST_PEAK_BYTES)
		return;
	recorder->recording->peak_rss_bytes =
		MAX(recorder->recording->peak_rss_bytes, memory.peak_bytes);
	uint64_t before = process->gauges.resident_bytes, now = memory.resident_bytes;
	if (MAX(before, now) - MIN(before, now) <= before / MEMORY_STEP)
		return;
	process->gauges.resident_bytes = now;
	profile_add_memory(recorder->options.writer, &memory);
}

static uint32_t quota_of(struct recorder *recorder, struct process *process)
{
	const struct host *host = recorder->options.host;
	struct process_gauges *gauges = &process->gauges;
	if (host->find_quota && recorder->gauges_ns >= gauges->quota_search_ns) {
		gauges->quota = host->find_quota(host->context, process->pid);
		/* A script often moves itself into its cgroup as it starts. */
		gauges->quota_interval_ns = MIN(2 * gauges->quota_interval_ns + FIRST_INTERVAL_NS,
						QUOTA_SEARCH_INTERVAL_NS);
		gauges->quota_search_ns = recorder->gauges_ns + gauges->quota_interval_ns;
	}
	return gauges->quota;
}

static const struct quota_history *read_quota(struct recorder *recorder, uint32_t quota,
					      struct cpu_quota *out)
{
	const struct host *host = recorder->options.host;
	if (!quota || !host->read_quota(host->context, quota, out))
		return NULL;
	vector_resize(&recorder->quotas, MAX(recorder->quotas.count, (size_t)quota + 1));
	struct quota_history *history = &recorder->quotas.items[quota];
	/* Only changes are kept, each with the time when it was first seen. */
	struct quota_reading *last = &history->readings[(history->count - 1) % QUOTA_READINGS];
	if (!history->count || last->throttled_ns != out->throttled_ns)
		history->readings[history->count++ % QUOTA_READINGS] =
			(struct quota_reading){ recorder->gauges_ns, out->throttled_ns };
	return history;
}

static uint64_t throttled_before(const struct quota_history *history, uint64_t time_ns)
{
	uint32_t at = history->count - 1;
	while (at && history->count - at < QUOTA_READINGS &&
	       history->readings[at % QUOTA_READINGS].time_ns + EVENT_LAG_NS > time_ns)
		at--;
	return history->readings[at % QUOTA_READINGS].throttled_ns;
}

static bool is_readable(const struct recorder *recorder, const struct process *process)
{
	/* Until its exec is over, a command that we start shares our own memory. */
	const struct thread *first = tasks_find(&recorder->tasks, process->pid);
	return process->space.mappings.count &&
	       (!first || !thread_has_exited(first) || process->thread_count > 1);
}

void gauges_poll(struct recorder *recorder, uint64_t now_ns)
{
	recorder->gauges_ns = MAX(recorder->gauges_ns,
				  MAX(recorder->latest_ns, elapsed_ns(EVENT_LAG_NS, now_ns)));
	if (!recorder->options.host->read_resident || recorder->gauges_ns < recorder->gauges_due_ns)
		return;
	recorder->gauges_due_ns =
		recorder->gauges_ns +
		MIN(FIRST_INTERVAL_NS + (recorder->gauges_ns - recorder->run_start_ns) / 4,
		    INTERVAL_NS);
	size_t turns = process_map_count(&recorder->tasks.processes) / PROCESSES_PER_POLL + 1,
	       index = recorder->gauges_turn++;
	map_for_each(process_map, entry, &recorder->tasks.processes) {
		if (index++ % turns || !is_readable(recorder, entry->value))
			continue;
		read_memory(recorder, entry->value);
		read_quota(recorder, quota_of(recorder, entry->value), &(struct cpu_quota){ 0 });
	}
}

/*
 * The kernel counts a throttled stretch as it ends, which is when the thread runs again. So a wait
 * may claim what was counted since it began, unless the thread's earlier waits have.
 */
void gauges_write_runnable(struct recorder *recorder, struct thread *thread,
			   const struct sample *wait)
{
	struct profile_writer *writer = recorder->options.writer;
	struct cpu_quota quota;
	const struct quota_history *history =
		wait->duration_ns >= THROTTLE_MIN_NS ?
			read_quota(recorder, quota_of(recorder, thread->process), &quota) :
			NULL;
	struct sample throttled = *wait, rest = *wait;
	uint64_t claimed_ns =
		history ? MAX(throttled_before(history, wait->time_ns), thread->throttled_ns) : 0;
	throttled.duration_ns =
		history ? MIN(elapsed_ns(claimed_ns, quota.throttled_ns), wait->duration_ns) : 0;
	if (throttled.duration_ns) {
		thread->throttled_ns = claimed_ns + throttled.duration_ns;
		throttled.weight =
			MIN(whole_part((double)wait->weight * (double)throttled.duration_ns /
					       (double)wait->duration_ns +
				       0.5),
			    wait->weight);
		throttled.reason = REASON_THROTTLED;
		throttled.flags |= SAMPLE_ESTIMATED;
		throttled.labels = profile_label_set_add(
			writer, wait->labels, &(struct label){ LABEL_RESOURCE, quota.description },
			0);
		profile_add_sample(writer, &throttled);
		rest.time_ns += throttled.duration_ns;
		rest.duration_ns -= throttled.duration_ns;
		rest.weight -= throttled.weight;
	}
	if (rest.weight)
		profile_add_sample(writer, &rest);
}

void gauges_rotate(struct recorder *recorder)
{
	recorder->gauges_ns = recorder->gauges_due_ns = recorder->recording->peak_rss_bytes = 0;
	vector_deinit(&recorder->quotas);
	map_for_each(process_map, entry, &recorder->tasks.processes)
		entry->value->gauges = (struct process_gauges){ 0 };
}
