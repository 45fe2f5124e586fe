/*
 * Several symbols at one address: aliases of one function, or different functions that the compiler
 * or the linker folded into one because their code was identical.
 */
#ifndef SYMBOL_FOLDED_CODE_H
#define SYMBOL_FOLDED_CODE_H

#include "base/intern.h"
#include "symbol/resolved.h"
#include "symbol/symbol_table.h"

/* The different functions that have one piece of code. */
struct folded_code {
	VECTOR(struct table_symbol *) functions;
};

/* Starts with `best`, which is the only one unless code was folded. Names go into `strings`. */
void folded_code_init(struct folded_code *code, const struct symbol_table *table,
		      const struct range *best, struct string_table *strings);
void folded_code_deinit(struct folded_code *code);

/* Makes the function that debug information describes the first, if it is among them. */
void folded_code_prefer(struct folded_code *code, const struct source_level *described);

/* The names of the first few of the other functions, joined by tabs. `strings` owns the text. */
const char *folded_code_others(const struct folded_code *code, struct string_table *strings);

#endif
