/* The executable mappings of one process, or of the kernel. A zeroed space is empty. */
#ifndef RECORD_SPACE_H
#define RECORD_SPACE_H

#include "record/object.h"

struct mapping {
	uint64_t start, end;
	uint64_t file_offset;
	uint64_t bias; /* run-time minus link-time address, where the object has a binary */
	struct object *object;
	bool holds_trampolines;
};

struct space {
	VECTOR(struct mapping) mappings; /* by address; none overlap */
	uint32_t version; /* changes whenever an address may have changed its meaning */
	uint64_t searched_ns, search_interval_ns; /* for mappings.c */
};

void space_deinit(struct space *space);
void space_clear(struct space *space);
void space_copy(struct space *space, const struct space *from);

/* Replaces whatever it overlaps. Returns the new mapping, or NULL if it is empty. */
struct mapping *space_add(struct space *space, const struct raw_map *map, struct object *object);

/* These are NULL if there is none, and valid until the space changes. */
/* The first mapping that ends above `address`. The others follow it in the array. */
const struct mapping *space_first_above(const struct space *space, uint64_t address);
const struct mapping *space_find(const struct space *space, uint64_t address);
/* A mapping of the binary among whose variables `address` lies. */
const struct mapping *space_find_data(const struct space *space, uint64_t address);

#endif
