/* A binary's symbols by name, without debug files and without building a table. Any thread. */
#ifndef SYMBOL_EXPORTS_H
#define SYMBOL_EXPORTS_H

#include "symbol/binary.h"

struct binary_symbol {
	uint64_t address, size; /* without ARM's Thumb bit */
};

/* Among the symbols that it defines for the dynamic linker. Quick enough to ask of every binary. */
bool binary_find_export(const struct binary *binary, const char *name, struct binary_symbol *out);
/* The same, and then a search of the whole symbol table, if it has one. */
bool binary_find_symbol(const struct binary *binary, const char *name, struct binary_symbol *out);

#endif
