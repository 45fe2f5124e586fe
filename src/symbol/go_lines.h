/*
 * The table with which Go's runtime prints its own stacks (Go 1.18 and later). No stripping removes
 * it, and it has names, lines and inlined calls with nothing to decompress.
 */
#ifndef SYMBOL_GO_LINES_H
#define SYMBOL_GO_LINES_H

#include "symbol/binary.h"
#include "symbol/resolved.h"

struct go_lines;

/* NULL if the binary has none. `binary` must outlive it. It does not change, so any thread. */
struct go_lines *go_lines_create(const struct binary *binary);
void go_lines_destroy(struct go_lines *table);

/* Where the table is, and the address that its functions count from: what an unwinder needs. */
bool go_lines_locate(const struct binary *binary, struct binary_bytes *bytes,
		     uint64_t *text_address);

/* Appends to `levels`, and sets the address and size of `out`. Strings are the binary's. */
bool go_lines_resolve(const struct go_lines *table, uint64_t address, struct source_levels *levels,
		      struct resolved_code *out);

#endif
