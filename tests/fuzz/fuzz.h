/*
 * The fuzzing targets. Each feeds bytes to a parser and to what comes behind it, opens no path that
 * they name, and aborts where a promise is broken. They run from the top of the source tree.
 */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "base/file.h"
#include "base/map.h"

typedef void fuzz_target(const uint8_t *data, size_t size);

fuzz_target fuzz_archive, fuzz_binary, fuzz_events, fuzz_perf_data, fuzz_python, fuzz_recording,
	fuzz_symbol_files, fuzz_unwind;
fuzz_target fuzz_goroutines, fuzz_hotspot, fuzz_scripts;

/* The bytes of a recording that choose what is made of it. Readers ignore the writer's version. */
#define FUZZ_FILTER_OFFSET 14
#define FUZZ_OUTPUT_OFFSET 15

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

static inline uint64_t fuzz_random(uint64_t *state)
{
	return *state = hash_bytes(state, sizeof(*state));
}

#endif
