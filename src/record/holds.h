/*
 * Who held a lock while a thread waited for it. A wait is written in pieces, one for each holder,
 * and a stretch with no evidence is a piece without one.
 */
#ifndef RECORD_HOLDS_H
#define RECORD_HOLDS_H

#include "record/state.h"

/* A hold that the source saw from its start, for the wait that it delivers next. */
void holds_add(struct recorder *recorder, struct thread *thread, const struct raw_hold *hold,
	       uint64_t from_ns, uint64_t to_ns);

/* The lock of the thread's site named this owner, or 0, at `time_ns`. `again` in the same wait. */
void holds_add_owner(struct recorder *recorder, struct thread *thread, uint32_t owner_tid,
		     uint64_t time_ns, bool again);

/* Writes a blocked sample of the thread, cut where its lock changed hands. */
void holds_write_wait(struct recorder *recorder, struct thread *thread, const struct sample *wait);

/* No sample that is still to be written begins before `time_ns`. */
void holds_forget_before(struct thread *thread, uint64_t time_ns);

#endif
