/*
 * One thread's time and counts, for `stat`, with the library's own work left out: the meter runs
 * only between one region call's return and the next one's entry.
 */
#ifndef LIB_REGION_METER_H
#define LIB_REGION_METER_H

#include "event/region_area.h"
#include "lib/counter_set.h"

struct meter_values {
	uint64_t time_ns;
	struct counter_reading counters[REGION_EVENTS_MAX];
};

/* A zeroed one has only the time. */
struct region_meter {
	struct counter_set set;
	size_t count; /* of the counters that work */
	struct meter_values resumed, paused; /* raw */
	struct meter_values total; /* over all of its stretches, less `cost` for each */
	struct meter_values cost;
};

/*
 * Goes without counters where they do not open, or would take descriptors that the program needs.
 */
void region_meter_open(struct region_meter *meter, const char *events);
void region_meter_close(struct region_meter *meter);

void region_meter_resume(struct region_meter *meter);
void region_meter_pause(struct region_meter *meter);

/* Sets the cost from the median empty region, which must resume and pause this meter once. */
void region_meter_calibrate(struct region_meter *meter);

/* Adds one call to a row: what the total has gained since it was `start`. */
void region_meter_charge(const struct region_meter *meter, const struct meter_values *start,
			 struct region_totals *totals);

#endif
