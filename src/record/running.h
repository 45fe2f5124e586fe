/* Samples of running threads. */
#ifndef RECORD_RUNNING_H
#define RECORD_RUNNING_H

#include "record/state.h"

/* Adds the source's events to the profile. */
void running_init(struct recorder *recorder);
void running_add(struct recorder *recorder, struct thread *thread, const struct raw_event *event,
		 uint64_t time_ns);

#endif
