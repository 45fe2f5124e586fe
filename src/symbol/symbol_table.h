/* ELF symbols by address. A zeroed table is empty. */
#ifndef SYMBOL_SYMBOL_TABLE_H
#define SYMBOL_SYMBOL_TABLE_H

#include "symbol/elf_image.h"
#include "symbol/ranges.h"

struct table_symbol {
	const char *name; /* as the linker saw it, in its binary's memory */
	const char *readable; /* for the table's user to remember; NULL at first */
	uint8_t type, binding;
	bool sized; /* else it is a label, which runs to the next symbol */
};

struct symbol_table {
	VECTOR(struct table_symbol) symbols;
	struct ranges ranges;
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

static inline struct table_symbol *symbol_table_symbol(const struct symbol_table *table,
						       const struct range *range)
{
	return &table->symbols.items[range->value];
}

#endif
