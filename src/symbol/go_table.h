/*
 * The table with which Go's runtime prints its own stacks (Go 1.18 and later). No stripping removes
 * it, and it has names, lines and inlined calls with nothing to decompress.
 */
#ifndef SYMBOL_GO_TABLE_H
#define SYMBOL_GO_TABLE_H

#include "symbol/binary.h"
#include "symbol/resolved.h"

struct go_table;

/* NULL if the binary has none. `binary` must outlive it. It does not change, so any thread. */
struct go_table *go_table_create(const struct binary *binary);
void go_table_destroy(struct go_table *table);

/* Appends to `levels`, and sets the address and size of `out`. Strings are the binary's. */
bool go_table_resolve(const struct go_table *table, uint64_t address, struct source_levels *levels,
		      struct resolved_code *out);

#endif
