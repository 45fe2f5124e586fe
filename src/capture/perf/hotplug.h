/*
 * When a CPU goes offline, the kernel ends the events that were open on it as a whole, for good and
 * without a word. Those that follow a task are spared. This notices a CPU that is back, however
 * briefly it was away, or that is online for the first time.
 */
#ifndef CAPTURE_PERF_HOTPLUG_H
#define CAPTURE_PERF_HOTPLUG_H

#include "capture/capture.h"

/* A zeroed one watches nothing. */
struct hotplug {
	VECTOR(struct cpu_witness) witnesses;
	uint64_t next_ns;
};

/* Call it before opening the events that it guards. It takes the right to watch whole CPUs. */
void hotplug_init(struct hotplug *hotplug, const struct id_list *cpus);
void hotplug_deinit(struct hotplug *hotplug);

/*
 * Calls `renew` for each CPU that has come online, tells `sink` of the gap, and says whether there
 * was any. It may be called as often as one likes.
 */
bool hotplug_poll(struct hotplug *hotplug, const struct raw_sink *sink,
		  struct error *(*renew)(void *context, uint32_t cpu), void *context);

/* For an error in opening an event on `cpu`: drops it if the CPU is offline, else returns it. */
struct error *hotplug_excuse(struct error *err, uint32_t cpu);

#endif
