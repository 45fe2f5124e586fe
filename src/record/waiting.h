/* Samples of waits, and the locks that they are for. */
#ifndef RECORD_WAITING_H
#define RECORD_WAITING_H

#include "record/state.h"

/* The profile's lock for a futex word of the thread's process, or for a lock in the kernel. */
uint32_t waiting_intern_lock(struct recorder *recorder, struct thread *thread, uint64_t address,
			     bool in_kernel);

/* Sets the reason, lock and holder of a blocked sample. */
void waiting_set_cause(struct recorder *recorder, struct thread *thread,
		       const struct raw_cause *cause, struct sample *sample);

/* Adds a wait that the source has put together, and that ends at `end_ns`. */
void waiting_add(struct recorder *recorder, struct thread *thread, const struct raw_event *event,
		 uint64_t end_ns);

#endif
