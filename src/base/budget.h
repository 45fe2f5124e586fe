/* Keeps optional work to a twentieth of the time, after a first burst. A zeroed budget is full. */
#ifndef BASE_BUDGET_H
#define BASE_BUDGET_H

#include <stdbool.h>

#include "base/clock.h"

#define BUDGET_REST_FACTOR 20
#define BUDGET_BURST_NS (10 * NS_PER_MS)

struct budget {
	uint64_t rested_ns; /* when it will be full again */
	uint64_t began_cpu_ns;
};

/* Whether the work may be done now. If so, budget_end() must follow it. */
static inline bool budget_begin(struct budget *budget)
{
	if (budget->rested_ns > clock_now_ns() + BUDGET_REST_FACTOR * BUDGET_BURST_NS)
		return false;
	budget->began_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	return true;
}

static inline void budget_end(struct budget *budget)
{
	uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - budget->began_cpu_ns;
	uint64_t now_ns = clock_now_ns();
	budget->rested_ns =
		now_ns + elapsed_ns(now_ns, budget->rested_ns) + BUDGET_REST_FACTOR * cost_ns;
}

#endif
