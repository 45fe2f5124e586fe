/* Files mapped for reading, which someone else may truncate at any time. */
#ifndef BASE_MAPPING_H
#define BASE_MAPPING_H

#include <stdint.h>

#include "base/error.h"

/* A zeroed one is empty. */
struct file_mapping {
	const uint8_t *data;
	size_t size;
};

/*
 * Maps the first `size` bytes of `fd`, which may then be closed. Pages that the file loses read as
 * zeros. That takes a handler for SIGBUS, so a thread that reads them must not block it.
 */
struct error *file_mapping_init(struct file_mapping *mapping, int fd, uint64_t size);
void file_mapping_deinit(struct file_mapping *mapping);

/* Gives back the memory of the pages that have been read. They can still be read again. */
void file_mapping_release(const struct file_mapping *mapping);

#endif
