/*
 * The time for which the watched CPUs have been idle, as the kernel counts it. Samples fall short
 * of it: an idle CPU's timer may come late, and the kernel throttles it for want of ticks.
 */
#ifndef CAPTURE_PERF_IDLE_TIME_H
#define CAPTURE_PERF_IDLE_TIME_H

#include "capture/capture.h"

/* Zero it first. */
struct idle_time {
	bool has_base;
	uint64_t base_ns;
};

/* Delivers RAW_TOTALS of tid 0 since the first call, where the options name whole CPUs. */
void idle_time_deliver(struct idle_time *time, const struct capture_options *options,
		       const struct raw_sink *sink);

#endif
