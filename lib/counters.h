/* What lies behind the public handle. */
#ifndef LIB_COUNTERS_H
#define LIB_COUNTERS_H

#include <hotwait.h>
#include <pthread.h>

#include "lib/counter_set.h"

enum read_way { READ_BY_SYSCALL, READ_DIRECTLY, READ_WAY_COUNT };

struct hotwait_counters {
	struct counter_set set;
	size_t count; /* of ids: the length of each array below */
	pthread_t thread;
	unsigned int forks; /* that had happened when it was opened */
	bool direct, started;
	enum read_way start_way;
	struct counter_reading *start, *now;
	double *shares;
	uint64_t *costs[READ_WAY_COUNT];
};

/* Sets `costs`, for each way that the counters can be read. */
struct error *counters_calibrate(struct hotwait_counters *counters);

/* Begins and ends a region, as a program would. */
void measure_empty_region(void);

/*
 * Copies an options struct of any release over a zeroed one of this, or fails as an entry point
 * does. `given` may be NULL. A new field must begin past the old size, and not in its padding.
 */
int options_copy(void *options, size_t size, const void *given);

#endif
