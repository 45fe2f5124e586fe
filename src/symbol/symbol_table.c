#include "symbol/symbol_table.h"

#include <inttypes.h>

#include "base/text.h"

/* ARM marks changes between code and data with "$a", "$d" and so on; ".L" is the assembler's. */
static bool is_marker(const char *name)
{
	return name[0] == '$' || text_starts_with(name, ".L");
}

/* The end of what the symbol may cover, or 0 if it is not of this class. */
static uint64_t symbol_end(const struct binary *binary, const struct elf_section *table,
			   const struct elf_symbol *symbol, enum symbol_class class)
{
	if (symbol->section == SHN_UNDEF || symbol->section == SHN_ABS)
		return 0;
	if (class == SYMBOLS_OF_DATA)
		return symbol->type == STT_OBJECT && symbol->size ? symbol->value + symbol->size :
								    0;

	bool function = symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
	if (function && symbol->size)
		return symbol->value + symbol->size;

	/* Assembly often gives neither type nor size. */
	const struct elf_section *home = elf_section_at(binary, symbol->section);
	if ((!function && symbol->type != STT_NOTYPE) || !home || !(home->flags & SHF_EXECINSTR) ||
	    symbol->value - home->address >= home->size)
		return 0;
	if (symbol->size)
		return symbol->value + symbol->size;
	/* Between two exported names lie any number of functions that have lost theirs. */
	return table->type == SHT_SYMTAB ? home->address + home->size : 0;
}

struct error *symbol_table_add(struct symbol_table *table, const struct binary *binary,
			       const struct elf_section *section, enum symbol_class class)
{
	const struct elf_section *strings = elf_section_at(binary, section->link);
	struct cursor c = elf_section_cursor(binary, section);
	uint64_t damaged_at = 0;
	for (struct elf_symbol symbol; elf_symbol_read(binary, &c, &symbol);) {
		if (binary->arch == ARCH_ARM && symbol.type != STT_OBJECT)
			symbol.value &= ~UINT64_C(1); /* the Thumb bit */
		uint64_t end = symbol_end(binary, section, &symbol, class);
		if (end <= symbol.value || !symbol.name)
			continue;
		const char *name = elf_string(strings, symbol.name);
		/* Reading each name here would fault in the whole string table. */
		if (!strings || (uintptr_t)name != (uintptr_t)strings->data + symbol.name) {
			damaged_at = damaged_at ? damaged_at : section->file_offset + c.pos;
			continue;
		}
		if (symbol.type == STT_NOTYPE && is_marker(name))
			continue;
		ranges_add(&table->ranges, symbol.value, end, (uint32_t)table->symbols.count);
		vector_push(&table->symbols, (struct table_symbol){ .name = name,
								    .type = symbol.type,
								    .binding = symbol.binding,
								    .sized = symbol.size });
	}
	if (damaged_at)
		return error_create("%s: the symbol that ends at byte %" PRIu64
				    " has no valid name",
				    binary->name, damaged_at);
	return NULL;
}

void symbol_table_sort(struct symbol_table *table)
{
	ranges_sort(&table->ranges);
	struct range *ranges = table->ranges.items;

	/* A label inside a function is no function; any other ends where the next symbol starts. */
	uint64_t sized_reach = 0;
	for (size_t first = 0, next; first < table->ranges.count; first = next) {
		uint64_t start = ranges[first].start;
		for (next = first; next < table->ranges.count && ranges[next].start == start;
		     next++)
			if (symbol_table_symbol(table, &ranges[next])->sized)
				sized_reach = MAX(sized_reach, ranges[next].end);
		uint64_t limit = next < table->ranges.count ? ranges[next].start : UINT64_MAX;
		for (size_t i = first; i < next; i++)
			if (!symbol_table_symbol(table, &ranges[i])->sized)
				ranges[i].end =
					sized_reach > start ? start : MIN(ranges[i].end, limit);
	}
	ranges_update_reach(&table->ranges);
}

void symbol_table_deinit(struct symbol_table *table)
{
	vector_deinit(&table->symbols);
	vector_deinit(&table->ranges);
}

/* Lower is better. The most telling mark is in the highest bits. */
static uint64_t alias_penalty(const struct table_symbol *symbol)
{
	const char *name = symbol->name;
	size_t length = strcspn(name, "@");
	bool local = symbol->binding == STB_LOCAL;
	bool old_version = name[length] && name[length + 1] != '@';
	bool internal = text_starts_with(name, "__GI_") || strchr(name, '.');

	uint64_t penalty = symbol->type == STT_NOTYPE;
	penalty = penalty << 1 | local;
	penalty = penalty << 1 | (internal && !name[length]);
	penalty = penalty << 4 | MIN(strspn(name, "_"), 15);
	penalty = penalty << 1 | old_version;
	/* `open` rather than `open64`; but among local names, the one that perf shows. */
	return penalty << 32 | (local ? UINT32_MAX - (uint32_t)length : (uint32_t)length);
}

const struct range *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const struct range *best = ranges_find(&table->ranges, address);
	for (const struct range *alias = best; alias && alias > table->ranges.items;) {
		if ((--alias)->start != best->start)
			break;
		if (alias->end > address && alias_penalty(symbol_table_symbol(table, alias)) <=
						    alias_penalty(symbol_table_symbol(table, best)))
			best = alias;
	}
	return best;
}

const struct range *symbol_table_find_named(const struct symbol_table *table, const char *name)
{
	size_t length = strlen(name);
	vector_for_each(range, &table->ranges) {
		const char *found = symbol_table_symbol(table, range)->name;
		if (text_starts_with(found, name) && (!found[length] || found[length] == '@'))
			return range;
	}
	return NULL;
}
