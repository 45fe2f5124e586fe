/*
 * Where functions begin in code that has neither symbols nor unwind tables, as in a stripped musl:
 * wherever the code itself calls, or takes an address, and wherever an exported function ends.
 */
#ifndef SYMBOL_FUNCTION_STARTS_H
#define SYMBOL_FUNCTION_STARTS_H

#include "symbol/symbol_table.h"

/* Fills `out` with sorted ranges, each from one such place to the next. */
void function_starts_find(const struct binary *binary, const struct symbol_table *symbols,
			  struct ranges *out);

#endif
