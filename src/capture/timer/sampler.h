/* Takes the timer method's samples: stops a thread, copies its stack, mends its call, lets it go.
 */
#ifndef CAPTURE_TIMER_SAMPLER_H
#define CAPTURE_TIMER_SAMPLER_H

#include "base/statistics.h"
#include "capture/sighting.h"
#include "capture/timer/census.h"
#include "capture/timer/repair.h"

/* A stop that is not over yet. */
struct pending_stop {
	struct census_thread *thread;
	struct stop stop;
	uint64_t requested_ns;
	uint64_t going_ns; /* when it was last seen not to have stopped yet */
	struct raw_totals before; /* its schedstat just ahead of the request */
	uint32_t cpu;
	struct transfer *transfer; /* it is stopped, and held until this is done */
};

struct sampler {
	struct census *census;
	struct lookout *lookout;
	int epoll_fd; /* borrowed: is told of each transfer that waits */
	VECTOR(struct pending_stop) pending;
	struct moments cost_ns; /* how long each stop kept its thread from its work */
};

/* Lets every thread go that can be. */
void sampler_deinit(struct sampler *sampler);

/* For a thread that is running or runnable. The sample may come later, from sampler_continue(). */
void sampler_begin(struct sampler *sampler, struct census_thread *thread, uint32_t cpu);
/* To be called after each SIGCHLD, and whenever a transfer's descriptor is ready. */
void sampler_continue(struct sampler *sampler);
/* Whether it is stopped for the rest of a transfer, and so is in effect blocked in that. */
bool sampler_holds(const struct sampler *sampler, const struct census_thread *thread);

#endif
