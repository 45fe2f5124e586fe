/* What a counter has counted, and for how much of the time. */
#ifndef EVENT_READING_H
#define EVENT_READING_H

#include <stdint.h>

#include "base/memory.h"

/* As read(2) gives it with READING_FORMAT. */
struct counter_reading {
	uint64_t value, enabled_ns, running_ns;
};

#define READING_FORMAT (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

static inline struct counter_reading reading_since(struct counter_reading earlier,
						   struct counter_reading later)
{
	return (struct counter_reading){ later.value - earlier.value,
					 later.enabled_ns - earlier.enabled_ns,
					 later.running_ns - earlier.running_ns };
}

/* Adds the reading of another task or CPU. */
static inline void reading_add(struct counter_reading *sum, struct counter_reading other)
{
	sum->value += other.value;
	sum->enabled_ns += other.enabled_ns;
	sum->running_ns += other.running_ns;
}

/*
 * Adds a counter of the same task that runs only when the others cannot: on another kind of core.
 */
static inline void reading_add_part(struct counter_reading *sum, struct counter_reading part)
{
	sum->value += part.value;
	sum->enabled_ns = MAX(sum->enabled_ns, part.enabled_ns);
	sum->running_ns += part.running_ns;
}

/* The share of the time in which the event had a counter. */
static inline double reading_share(struct counter_reading reading)
{
	return reading.running_ns >= reading.enabled_ns ?
		       1 :
		       (double)reading.running_ns / (double)reading.enabled_ns;
}

#endif
