#include "capture/perf/dither.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/random.h"

/* A change throws away the part of a period that has passed, so only a busy clock is changed. */
#define SAMPLES_PER_CHANGE 64
/* Near its shortest period, 10 us, the kernel would round up or throttle. */
#define MIN_PERIOD_NS (20 * NS_PER_US)

void dither_deinit(struct dither *dither)
{
	dithered_clocks_deinit(&dither->clocks);
	*dither = (struct dither){ 0 };
}

/* The same for every clock, so that a thread's rate does not depend on its CPU. */
static uint64_t draw_period_ns(uint64_t seed, const struct dithered_clock *clock)
{
	struct random random = { seed + clock->changes / 2 };
	uint64_t least_ns = clock->nominal_ns / 32;
	/* Most threads and children inherit the first period, and short programs see no other. */
	uint64_t most_ns = clock->nominal_ns / (clock->changes < 2 ? 16 : 8);
	uint64_t shift_ns = least_ns + random_below(&random, most_ns - least_ns);
	return (seed + clock->changes) % 2 ? clock->nominal_ns + shift_ns :
					     clock->nominal_ns - shift_ns;
}

static void change_period(const struct dither *dither, struct dithered_clock *clock)
{
	uint64_t period_ns = draw_period_ns(dither->seed, clock);
	if (clock->fd < 0 || ioctl(clock->fd, PERF_EVENT_IOC_PERIOD, &period_ns) != 0)
		return;
	clock->earlier_period_ns = clock->period_ns;
	clock->period_ns = period_ns;
	clock->changed_ns = clock_now_ns();
	clock->changes++;
	clock->samples = 0;
}

void dither_add(struct dither *dither, uint64_t key, const struct event *event, int fd)
{
	if (!event->is_clock || !event->attr.freq)
		return;
	/* For a clock, the kernel turns a frequency into this period once and for all. */
	uint64_t nominal_ns = NS_PER_S / event->attr.sample_freq;
	if (nominal_ns < MIN_PERIOD_NS)
		return;
	dither->seed = dither->seed ?: clock_now_ns();
	struct dithered_clock *clock = dithered_clocks_insert(&dither->clocks, key, NULL);
	*clock = (struct dithered_clock){ fd, nominal_ns, nominal_ns };
	change_period(dither, clock);
}

void dither_release(struct dither *dither)
{
	map_for_each(dithered_clocks, entry, &dither->clocks)
		entry->value.fd = -1;
	dither->seed = 0;
}

void dither_release_one(struct dither *dither, int fd)
{
	map_for_each(dithered_clocks, entry, &dither->clocks)
		if (entry->value.fd == fd)
			entry->value.fd = -1;
}

uint64_t dither_weigh(struct dither *dither, uint64_t key, uint64_t period, uint64_t time_ns)
{
	/* The event that we opened goes on giving its first period. Its heirs give their own. */
	struct dithered_clock *clock = dithered_clocks_find(&dither->clocks, key);
	if (!clock || period != clock->nominal_ns)
		return period;
	if (time_ns < clock->changed_ns)
		return clock->earlier_period_ns;

	uint64_t weight_ns = clock->period_ns;
	/* On average, the change threw half a period away. */
	if (!clock->samples && clock->changes > 1)
		weight_ns += clock->earlier_period_ns / 2;
	if (++clock->samples >= SAMPLES_PER_CHANGE)
		change_period(dither, clock);
	return weight_ns;
}
