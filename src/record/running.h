/* Samples of running threads. */
#ifndef RECORD_RUNNING_H
#define RECORD_RUNNING_H

#include "record/state.h"

void running_init(struct recorder *recorder);
/* Adds the source's events to the profile, as running_init() does. */
void running_add_events(struct recorder *recorder);
void running_add(struct recorder *recorder, struct thread *thread, const struct raw_event *event,
		 uint64_t time_ns);

#endif
