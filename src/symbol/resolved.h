/* What an address in code means. */
#ifndef SYMBOL_RESOLVED_H
#define SYMBOL_RESOLVED_H

#include <stdint.h>

#include "base/vector.h"

/* A function, and the line reached in it. What is not known is "" or 0. */
struct source_level {
	const char *name; /* demangled */
	const char *symbol; /* as the binary has it, or NULL */
	/* These two tell it from other functions of that name: see struct profile_function. */
	const char *parameters, *origin;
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
	/* Other functions that have this very code: how many, and some names, joined by tabs. */
	uint32_t folded_count;
	const char *folded_names;
	bool is_place; /* the name only says where the code is: "gzip+0x4290" */
	const char *module; /* where the kernel named it: its module, or "" for none; else NULL */
};

static inline struct source_level source_level_named(const char *name)
{
	return (struct source_level){
		.name = name, .parameters = "", .origin = "", .declared_file = "", .file = ""
	};
}

#endif
