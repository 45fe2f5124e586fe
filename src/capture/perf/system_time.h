/* The time that the kernel has charged to itself for the watched processes, as /proc gives it. */
#ifndef CAPTURE_PERF_SYSTEM_TIME_H
#define CAPTURE_PERF_SYSTEM_TIME_H

#include "base/map.h"
#include "capture/capture.h"

/* Zero it before each run. */
struct system_time {
	uint32_t launched_pid; /* or 0. It is read even as a zombie. */
	bool has_reading;
	uint64_t last_ns;
};

/*
 * Delivers as RAW_SYSTEM_TIME what has been added since the last call, for the processes that are
 * the keys of `pids`. Unless a process was launched, the first call only takes a reading.
 */
void system_time_deliver(struct system_time *time, const struct index_map *pids,
			 const struct capture_options *options, const struct raw_sink *sink);

#endif
