/*
 * Names, lines and inlined calls for the addresses of one binary.
 *
 * Creating one costs nothing: debug files are found, and tables read, when a look-up needs them.
 * Damage is reported through the notifier and costs only the names that it touches. One thread at
 * a time. Strings are valid for as long as the symbolizer, and never NULL.
 */
#ifndef SYMBOL_SYMBOLIZER_H
#define SYMBOL_SYMBOLIZER_H

#include "base/notify.h"
#include "symbol/binary.h"
#include "symbol/debug_search.h"
#include "symbol/resolved.h"

struct symbolizer;

/* `binary`, and the search's descriptor and notifier, must outlive it. Strings are copied. */
struct symbolizer *symbolizer_create(const struct binary *binary,
				     const struct debug_search *search);
void symbolizer_destroy(struct symbolizer *symbolizer);
DEFINE_RELEASE(symbolizer)

enum resolve_detail {
	RESOLVE_NAME, /* one level, without files or lines; reads no DWARF */
	RESOLVE_LINES, /* with files, lines and inlined calls */
};

/*
 * What lies at a link-time address: for a return address, pass the byte before it. False if no
 * function holds it; a neighbour's name is never given. `out->levels` is valid until the next call.
 */
bool symbolizer_resolve(struct symbolizer *symbolizer, uint64_t address, enum resolve_detail detail,
			struct resolved_code *out);

/*
 * For code that symbolizer_resolve() cannot name: from the last place at or before `address` where
 * a function evidently begins, to the next.
 */
bool symbolizer_find_bounds(struct symbolizer *symbolizer, uint64_t address, uint64_t *start,
			    uint64_t *end);

/* The variable that holds a link-time address, and how far into it the address is. */
bool symbolizer_resolve_data(struct symbolizer *symbolizer, uint64_t address, const char **name,
			     uint64_t *offset);

/* Where the function or variable with this linker name is. Searches the whole table. */
bool symbolizer_find(struct symbolizer *symbolizer, const char *name, uint64_t *address);

struct symbolizer_status {
	bool stripped; /* no full symbol table was found */
	bool has_lines;
	const char *debug_path; /* the separate debug file in use, or "" */
};

/* Looks for the debug file, if that is still to do, but decompresses nothing. */
struct symbolizer_status symbolizer_status(struct symbolizer *symbolizer);

/* The separate debug file, or NULL: it may hold a ".debug_frame". Owned by the symbolizer. */
const struct binary *symbolizer_debug_file(struct symbolizer *symbolizer);

#endif
