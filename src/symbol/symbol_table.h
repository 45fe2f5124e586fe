/* ELF symbols by address. A zeroed table is empty. */
#ifndef SYMBOL_SYMBOL_TABLE_H
#define SYMBOL_SYMBOL_TABLE_H

#include "base/intern.h"
#include "symbol/elf_image.h"
#include "symbol/ranges.h"

struct table_symbol {
	const char *name; /* as the linker saw it, in its binary's memory */
	const char *readable, *parameters; /* NULL until table_symbol_demangle() */
	uint32_t unit; /* of a static, if that is known: 1 + an index in `units`; else 0 */
	uint8_t type, binding;
	bool sized; /* else it is a label, which runs to the next symbol */
	bool is_static; /* only its source file sees it */
	bool is_dynamic; /* it is from the table of exported symbols */
};

struct symbol_table {
	VECTOR(struct table_symbol) symbols;
	struct ranges ranges;
	VECTOR(const char *) units; /* the names of the source files, in the order of linking */
	/* The symbols that are no clones, chained by name. Each link is an index plus 1. */
	struct index_map originals;
	VECTOR(uint32_t) earlier_namesakes;
};

enum symbol_class { SYMBOLS_OF_CODE, SYMBOLS_OF_DATA };

/* Adds those of one class from a SHT_SYMTAB or SHT_DYNSYM section. `binary` must outlive it. */
struct error *symbol_table_add(struct symbol_table *table, const struct binary *binary,
			       const struct elf_section *section, enum symbol_class class);
/* Call it after the last addition. */
void symbol_table_sort(struct symbol_table *table);
void symbol_table_deinit(struct symbol_table *table);

/* The symbol that holds `address`, or NULL. Of several aliases, the one that people know. */
const struct range *symbol_table_find(const struct symbol_table *table, uint64_t address);
/* By linker name. */
const struct range *symbol_table_find_named(const struct symbol_table *table, const char *name);

/* Fills in its readable name and its parameters, as strings that `strings` owns. */
void table_symbol_demangle(struct table_symbol *symbol, struct string_table *strings);
/*
 * For want of debug information, what tells a static function from others of its name: its source
 * file and that file's number, as in "util.c#7". "" for any other function. `strings` owns it.
 */
const char *symbol_table_origin(struct symbol_table *table, const struct table_symbol *symbol,
				struct string_table *strings);

static inline struct table_symbol *symbol_table_symbol(const struct symbol_table *table,
						       const struct range *range)
{
	return &table->symbols.items[range->value];
}

#endif
