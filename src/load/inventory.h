/* What a file lists of itself: its events, and its binaries. */
#ifndef LOAD_INVENTORY_H
#define LOAD_INVENTORY_H

#include "load/load.h"

struct inventory_event {
	const char *name;
	uint64_t frequency, period; /* one of them is 0 */
};

struct inventory_binary {
	const char *build_id, *path;
};

/* A zeroed one is empty. */
struct inventory {
	VECTOR(struct inventory_event) events;
	VECTOR(struct inventory_binary) binaries;
	struct string_table strings;
};

/* Of a perf.data, reads only the header. */
struct error *inventory_load(const struct load_options *options, struct inventory *inventory);
/* Adds the profile's events, and the binaries that its stacks pass through. */
void inventory_add_profile(struct inventory *inventory, const struct profile *profile);
void inventory_deinit(struct inventory *inventory);

#endif
