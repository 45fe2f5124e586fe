/* Samples of waits, and the locks that they are for. */
#ifndef RECORD_WAITING_H
#define RECORD_WAITING_H

#include "record/state.h"

/*
 * The profile's lock for an address of the thread's process, or with MEMORY_KERNEL for one in the
 * kernel. Any other `memory` is believed only if the process cannot be asked.
 */
uint32_t waiting_intern_lock(struct recorder *recorder, struct thread *thread, uint64_t address,
			     enum lock_memory memory);

/* A site without its stack. */
struct wait_site waiting_site(struct recorder *recorder, struct thread *thread,
			      const struct raw_cause *seen);

/*
 * Takes back what may have changed, for a thread that ran while it was being looked at. It may have
 * reused its descriptor, and a condition variable that is left looks like a semaphore.
 */
static inline void waiting_doubt(struct raw_cause *cause)
{
	cause->resource = (struct raw_resource){ 0 };
	if (cause->reason == REASON_SEMAPHORE && cause->lock_address)
		cause->reason = REASON_FUTEX;
}

static inline void waiting_place(struct sample *sample, struct wait_site site)
{
	sample->stack = site.stack;
	sample->reason = site.reason;
	sample->lock = site.lock;
	sample->holder = site.awaited;
	sample->labels = site.labels ?: sample->labels;
	sample->flags |= site.flags;
}

/* Adds a wait that the source has put together, and that ends at `end_ns`. */
void waiting_add(struct recorder *recorder, struct thread *thread, const struct raw_event *event,
		 uint64_t end_ns);

#endif
