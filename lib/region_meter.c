#include "lib/region_meter.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/statistics.h"
#include "lib/counters.h"
#include "lib/failure.h"

#define CALIBRATION_ROUNDS 15

struct opening {
	struct counter_set *set;
	const char *events;
};

static struct error *open_set(void *context)
{
	const struct opening *opening = context;
	return counter_set_init(opening->set, opening->events,
				(struct counter_set_options){ .software_apart = true });
}

static bool crowds_descriptors(const struct counter_set *set)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit))
		return false;
	vector_for_each(member, &set->members) {
		if (member->fd >= 0 && (rlim_t)member->fd > limit.rlim_cur / 4)
			return true;
	}
	return false;
}

void region_meter_open(struct region_meter *meter, const char *events)
{
	struct opening opening = { &meter->set, events };
	if (*events && !failure_guard(open_set, &opening) && !crowds_descriptors(&meter->set) &&
	    meter->set.events.id_count <= REGION_EVENTS_MAX)
		meter->count = meter->set.events.id_count;
	else
		region_meter_close(meter);
}

void region_meter_close(struct region_meter *meter)
{
	counter_set_deinit(&meter->set);
	meter->count = 0;
}

/* The program does not know that we hold descriptors, and we must never read one of its own. */
static void read_counters(struct region_meter *meter, struct meter_values *values)
{
	if (meter->count && !(counter_set_is_readable(&meter->set) &&
			      counter_set_read(&meter->set, values->counters)))
		meter->count = 0;
}

void region_meter_resume(struct region_meter *meter)
{
	read_counters(meter, &meter->resumed);
	meter->resumed.time_ns = clock_now_ns();
}

void region_meter_pause(struct region_meter *meter)
{
	meter->paused.time_ns = clock_now_ns();
	read_counters(meter, &meter->paused);

	meter->total.time_ns +=
		meter->paused.time_ns - meter->resumed.time_ns - meter->cost.time_ns;
	for (size_t i = 0; i < meter->count; i++) {
		struct counter_reading change =
			reading_since(meter->resumed.counters[i], meter->paused.counters[i]);
		if (reading_share(change) > 0)
			change.value -= meter->cost.counters[i].value;
		reading_add(&meter->total.counters[i], change);
	}
}

void region_meter_calibrate(struct region_meter *meter)
{
	double times[CALIBRATION_ROUNDS], counts[REGION_EVENTS_MAX][CALIBRATION_ROUNDS] = { 0 };
	for (size_t round = 0; round < CALIBRATION_ROUNDS; round++) {
		meter->total = (struct meter_values){ 0 };
		measure_empty_region();
		times[round] = (double)meter->total.time_ns;
		for (size_t i = 0; i < meter->count; i++)
			counts[i][round] = (double)meter->total.counters[i].value;
	}
	meter->cost.time_ns = (uint64_t)median_of(times, CALIBRATION_ROUNDS);
	for (size_t i = 0; i < meter->count; i++)
		meter->cost.counters[i].value = (uint64_t)median_of(counts[i], CALIBRATION_ROUNDS);
}

static void add_shared(uint64_t *sum, uint64_t amount)
{
	__atomic_fetch_add(sum, amount, __ATOMIC_RELAXED);
}

void region_meter_charge(const struct region_meter *meter, const struct meter_values *start,
			 struct region_totals *totals)
{
	add_shared(&totals->calls, 1);
	add_shared(&totals->counted_calls, meter->count > 0);
	add_shared(&totals->time_ns, meter->total.time_ns - start->time_ns);
	for (size_t i = 0; i < meter->count; i++) {
		struct counter_reading change =
			reading_since(start->counters[i], meter->total.counters[i]);
		add_shared(&totals->counters[i].value, change.value);
		add_shared(&totals->counters[i].enabled_ns, change.enabled_ns);
		add_shared(&totals->counters[i].running_ns, change.running_ns);
	}
}
