/* The functions of one binary, to be found by the names that people give them. */
#ifndef SYMBOL_FUNCTION_INDEX_H
#define SYMBOL_FUNCTION_INDEX_H

#include "base/text.h"
#include "symbol/binary.h"
#include "symbol/debug_search.h"

/* Code under one symbol. Its text belongs to the index. */
struct named_code {
	uint64_t address, size;
	const char *name, *parameters;
	const char *origin; /* what tells a static from its namesakes, such as "util.c#7"; or "" */
	bool is_global;
	bool is_part; /* split off a function, and not where that is entered */
	bool is_indirect; /* STT_GNU_IFUNC: it only chooses the code that is called */
};

DEFINE_VECTOR(named_codes, struct named_code);

struct function_index;

/* `binary` must outlive it. */
struct function_index *function_index_create(const struct binary *binary,
					     const struct debug_search *search);
void function_index_destroy(struct function_index *index);

/* Appends what "parse", "Reader::parse", "parse(int)", "main.parse" or a linker's name may mean. */
void function_index_search(struct function_index *index, const char *wanted,
			   struct named_codes *out);
/* Appends the names that `wanted` may be a typo or a part of. */
void function_index_suggest(struct function_index *index, const char *wanted,
			    struct text_list *out);
/* Whether the debug information has the name, as that of a function which was inlined does. */
bool function_index_mentions(const struct function_index *index, const char *wanted);

/* The bounds of the function that holds an address. */
bool function_index_bounds(const struct function_index *index, uint64_t address, uint64_t *start,
			   uint64_t *end);
bool function_index_is_go(const struct function_index *index, uint64_t address);

#endif
