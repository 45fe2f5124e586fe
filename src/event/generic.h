/* The events that the kernel names itself, the same on every processor. */
#ifndef EVENT_GENERIC_H
#define EVENT_GENERIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct generic_event {
	char name[40];
	char description[80];
	uint32_t type;
	uint64_t config;
	const char *arm_name; /* the architected event that Arm's drivers use for it, or NULL */
};

/* The event at `index`, from 0; false past the last. */
bool generic_event_at(size_t index, struct generic_event *out);

/* By perf's name, one of its aliases, or OProfile's name for the same thing, in any case. */
bool generic_event_find(const char *name, struct generic_event *out);

#endif
