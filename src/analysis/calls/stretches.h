/*
 * A stretch is a thread's work between two waits for more work. A recorded wait knows how long its
 * thread had gone without blocking, so a wait that was not kept can split a stretch, but can never
 * join two.
 */
#ifndef ANALYSIS_CALLS_STRETCHES_H
#define ANALYSIS_CALLS_STRETCHES_H

#include "analysis/calls/timed_call.h"

/* Where each thread usually waits for work. A zeroed one is empty. */
struct loops {
	struct thread_loop *of_thread;
	struct index_map inner_waits; /* by thread, stack and reason: those that are not for work */
};

/* `waits` is a query of all waits. Appends a set for each place at which threads wait for work. */
void loops_init(struct loops *loops, const struct query *waits, struct call_sets *sets);
void loops_deinit(struct loops *loops);

void stretches_visit(const struct loops *loops, const struct query *waits, call_visitor *visit,
		     void *context);

#endif
