/*
 * Works out from a perf.data's wake-ups how long each thread has waited for a CPU, as the kernel's
 * own totals tell a live source.
 */
#ifndef CAPTURE_PERFDATA_WAKEUPS_H
#define CAPTURE_PERFDATA_WAKEUPS_H

#include "base/map.h"
#include "capture/raw.h"

struct run_delay {
	bool is_off_cpu;
	uint64_t runnable_since_ns; /* or 0 */
	uint64_t total_ns;
};

DEFINE_MAP(run_delays, uint32_t, struct run_delay); /* by tid */

void run_delays_wake(struct run_delays *delays, uint32_t tid, uint64_t time_ns);
/* For every event, once it is delivered. A thread that gets a CPU gets a RAW_TOTALS. */
void run_delays_follow(struct run_delays *delays, const struct raw_event *event,
		       const struct raw_sink *sink);

#endif
