/*
 * Puts waits together from switch records, which say when a thread was off the CPU but neither
 * where nor when it was woken. Inspections supply the first, and the kernel's total of runnable
 * time the second.
 */
#ifndef RECORD_SWITCHES_H
#define RECORD_SWITCHES_H

#include "record/state.h"

/* The thread is in this state from `time_ns` on. Without it, its first switch tells. */
void switches_begin(struct thread *thread, enum thread_state state, uint64_t time_ns);

void switches_add(struct recorder *recorder, struct thread *thread, const struct raw_event *event,
		  uint64_t time_ns);
void switches_add_inspection(struct recorder *recorder, struct thread *thread,
			     const struct raw_inspection *inspection, uint64_t began_ns);
/* The kernel has counted this much runnable time for the thread in all. */
void switches_add_runnable_total(struct recorder *recorder, struct thread *thread,
				 uint64_t runnable_ns);

/* Counts the thread's time up to `time_ns`, and writes the waits that are worth a sample. */
void switches_flush(struct recorder *recorder, struct thread *thread, uint64_t time_ns);
/* The same for the last time: it writes all that is left. */
void switches_end(struct recorder *recorder, struct thread *thread, uint64_t time_ns);
/* After a last flush, a new file begins. */
void switches_rotate(struct thread *thread);
void switches_forget(struct thread *thread);

#endif
