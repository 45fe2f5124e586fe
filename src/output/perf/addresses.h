/* Follows a recording's mappings through time, to give frames their addresses back. */
#ifndef OUTPUT_PERF_ADDRESSES_H
#define OUTPUT_PERF_ADDRESSES_H

#include "base/buffer.h"
#include "base/map.h"
#include "profile/profile.h"

/* Set the profile, and zero the rest. */
struct addresses {
	const struct profile *profile;
	/* Both hold one more than a mapping's index, or 0. */
	struct index_map latest; /* by process and path */
	struct id_list earlier; /* for each mapping so far: the one before, of the same two */
};

void addresses_deinit(struct addresses *addresses);

/* Takes in the next mapping and returns it, unless it is later than `time_ns` or there is none. */
const struct profile_mapping *addresses_advance(struct addresses *addresses, uint64_t time_ns);

/* Where the frame's code is in that thread. Without a mapping for it, the frame's offset. */
uint64_t addresses_find(const struct addresses *addresses, uint32_t thread, uint32_t frame);

/* As `perf script --show-mmap-events` has it. */
void mapping_append(struct buffer *out, const struct profile *profile,
		    const struct profile_mapping *mapping);

#endif
