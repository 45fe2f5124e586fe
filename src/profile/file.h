/* Where an open profile's samples lie. Private to this folder. */
#ifndef PROFILE_FILE_H
#define PROFILE_FILE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/map.h"
#include "base/vector.h"

struct sample_chunk {
	uint64_t offset;
	uint64_t checksum;
	uint64_t earliest_ns, latest_ns; /* the first start and the last end among its samples */
	uint32_t sample_count;
};

struct profile_file {
	int fd;
	uint32_t version;
	struct index_map format1_labels; /* by the two strings that stood for a set */
	uint64_t read_to; /* the end of the last good chunk */
	uint64_t table_bytes; /* the memory that its chunks have asked for */
	VECTOR(struct sample_chunk) sample_chunks;
	_Atomic bool changed; /* one of those could not be read again */
};

#endif
