#include "capture/perf/short_tasks.h"

#include "base/clock.h"
#include "event/machine.h"

/* Tasks are short if the program runs for fewer of the usual periods than this for each. */
#define SHORT_PERIODS 8
#define SPEED_UP 4
#define MIN_EXITS 8
#define MIN_INTERVAL_NS (10 * NS_PER_MS)
/* Beyond these, the recorder could not keep up with the faster samples. */
#define MAX_BUSY_CPUS 4
#define MAX_LOST_PERCENT 2
#define MIN_RING_BYTES (512 << 10)
/* Each fork copies the second clock for every CPU. */
#define MAX_CPUS 32

void short_tasks_init(struct short_tasks *tasks, struct perf_feed *samples)
{
	uint64_t frequency = samples->events.items[0].attr.sample_freq;
	/* A 32-bit board has no time to spare. */
	if (sizeof(long) < 8 || samples->cpus.count > MAX_CPUS ||
	    event_max_sample_rate() < frequency * SPEED_UP * 2)
		return;
	tasks->period_ns = NS_PER_S / frequency;
	perf_feed_add_standby(samples, frequency * SPEED_UP);
}

void short_tasks_reset(struct short_tasks *tasks)
{
	*tasks = (struct short_tasks){ .period_ns = tasks->period_ns };
}

static void decide(struct short_tasks *tasks, bool are_short, uint64_t interval_ns,
		   struct perf_feed *samples)
{
	bool fast = are_short && tasks->lost_samples * 100 <= tasks->samples * MAX_LOST_PERCENT &&
		    samples->rings.items[0].size >= MIN_RING_BYTES &&
		    tasks->sampled_ns < MAX_BUSY_CPUS * interval_ns;
	/* A task that is being born can miss a change, so each is made twice. */
	if (fast != tasks->is_fast || tasks->is_fast != tasks->was_fast)
		perf_feed_use_standby(samples, fast);
	tasks->was_fast = tasks->is_fast;
	tasks->is_fast = fast;
}

void short_tasks_observe(struct short_tasks *tasks, const struct raw_event *event,
			 struct perf_feed *samples)
{
	tasks->samples += event->kind == RAW_SAMPLE;
	tasks->lost_samples += event->kind == RAW_LOST ? event->lost.samples : 0;
	if (!tasks->period_ns || (event->kind != RAW_SAMPLE && event->kind != RAW_EXIT))
		return;
	if (event->kind == RAW_SAMPLE)
		tasks->sampled_ns += event->sample.period;
	else
		tasks->exits++;

	tasks->since_ns = tasks->since_ns ?: event->time_ns;
	uint64_t interval_ns = elapsed_ns(tasks->since_ns, event->time_ns);
	bool are_short =
		tasks->sampled_ns < SHORT_PERIODS * tasks->period_ns * MAX(tasks->exits, MIN_EXITS);
	if (interval_ns < MIN_INTERVAL_NS || (are_short && tasks->exits < MIN_EXITS))
		return;
	decide(tasks, are_short, interval_ns, samples);
	tasks->since_ns = event->time_ns;
	tasks->sampled_ns = tasks->exits = 0;
}
