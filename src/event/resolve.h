/* From one event's name to what it stands for. Private to the parser. */
#ifndef EVENT_RESOLVE_H
#define EVENT_RESOLVE_H

#include "event/pmu.h"

#define EVENT_MODIFIERS "u, k, h, I, G, H, p, P, D and e"

struct resolver {
	struct event_list *list;
	struct pmu_list pmus;
};

/*
 * Both append one or more events with their ids, and may leave some behind on failure. Only those
 * from a wildcard have a name yet. `terms` is the text between the slashes.
 */
struct error *resolve_name(struct resolver *resolver, const char *name);
struct error *resolve_with_terms(struct resolver *resolver, const char *head, const char *terms);

/* A whole decimal or hexadecimal number. */
bool resolve_number(const char *text, uint64_t *value);

#endif
