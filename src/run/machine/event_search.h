/* Finding events by a word, and trying whether they open here. */
#ifndef RUN_MACHINE_EVENT_SEARCH_H
#define RUN_MACHINE_EVENT_SEARCH_H

#include "base/vector.h"

struct found_event {
	char *name;
	const char *kind; /* static */
	char *description; /* for a tracepoint, its fields */
	char *reason; /* why it does not open, or NULL */
	const char *limit; /* static: what it opens only with, such as "needs -a"; or NULL */
};

struct found_events {
	VECTOR_FIELDS(struct found_event); /* by kind */
	char *no_tracepoints; /* why they could not even be named, or NULL */
};

/*
 * Fills a zeroed list with the events that match any of `words`, which ends with NULL; with all of
 * them if there are none. A word is a kind, a shell pattern, or part of a name or a description.
 */
void event_search(char *const *words, struct found_events *found);
void found_events_deinit(struct found_events *found);

#endif
