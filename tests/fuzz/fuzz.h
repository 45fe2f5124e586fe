/* What every libFuzzer target includes. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "base/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned int seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);

/* An anonymous file with these contents. */
static inline int fuzz_file(const void *data, size_t size)
{
	int fd = -1;
	if (error_discard(file_create_anonymous(&fd)) ||
	    error_discard(fd_write_all(fd, data, size)))
		abort();
	lseek(fd, 0, SEEK_SET);
	return fd;
}

#endif
