/* What no event tells of, and so is read now and then: resident memory, and CPU quotas. */
#ifndef RECORD_GAUGES_H
#define RECORD_GAUGES_H

#include "record/state.h"

/* Reads them, if that is due by the latest event or by the clock, which may be given as 0. */
void gauges_poll(struct recorder *recorder, uint64_t now_ns);

/* Writes a runnable sample, of which the part that its cgroup spent throttled says so. */
void gauges_write_runnable(struct recorder *recorder, struct thread *thread,
			   const struct sample *wait);

void gauges_rotate(struct recorder *recorder);

#endif
