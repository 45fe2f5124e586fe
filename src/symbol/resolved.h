/* What an address in code means. */
#ifndef SYMBOL_RESOLVED_H
#define SYMBOL_RESOLVED_H

#include <stdint.h>

#include "base/vector.h"

/* A function, and the line reached in it. What is not known is "" or 0. */
struct source_level {
	const char *name; /* demangled */
	const char *declared_file;
	const char *file;
	uint32_t declared_line;
	uint32_t line;
};

DEFINE_VECTOR(source_levels, struct source_level);

struct resolved_code {
	uint64_t address, size; /* of the function that holds the code */
	/* That function, then each call inlined into the one before. There is at least one. */
	const struct source_level *levels;
	size_t level_count;
};

static inline struct source_level source_level_named(const char *name)
{
	return (struct source_level){ .name = name, .declared_file = "", .file = "" };
}

#endif
