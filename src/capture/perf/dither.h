/*
 * Keeps a sampling clock from falling into step with the program. A loop that takes one period, or
 * half of one, is otherwise always caught at the same place, and its profile is wrong however long
 * it runs. The kernel's timers have no jitter, so we change the period every few dozen samples, by
 * up to an eighth, each way in turn.
 *
 * An event that a task inherits is out of reach, and keeps the period that it was born with.
 */
#ifndef CAPTURE_PERF_DITHER_H
#define CAPTURE_PERF_DITHER_H

#include "base/map.h"
#include "event/event.h"

struct dithered_clock {
	int fd; /* borrowed; -1 once it is released */
	uint64_t nominal_ns;
	uint64_t period_ns, earlier_period_ns; /* since `changed_ns`, and before */
	uint64_t changed_ns;
	uint32_t changes;
	uint32_t samples; /* since the last change */
};

DEFINE_MAP(dithered_clocks, uint64_t, struct dithered_clock);

/* Zero it first. */
struct dither {
	struct dithered_clocks clocks;
	uint64_t seed;
};

/* Leaves it as new. */
void dither_deinit(struct dither *dither);

/* Takes on an open event, if it is a clock that samples at a frequency. `key` is the caller's. */
void dither_add(struct dither *dither, uint64_t key, const struct event *event, int fd);
/* Lets go of the descriptors, before they are closed. Late samples can still be weighed. */
void dither_release(struct dither *dither);
void dither_release_one(struct dither *dither, int fd);

/* The period that a sample stands for, given the one that the kernel put in it. In time order. */
uint64_t dither_weigh(struct dither *dither, uint64_t key, uint64_t period, uint64_t time_ns);

#endif
