#include "symbol/symbol_table.h"

#include <inttypes.h>

#include "base/text.h"
#include "symbol/demangle.h"

#define LTO_MARK ".lto_priv."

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
	uint32_t unit = 0;
	for (struct elf_symbol symbol; elf_symbol_read(binary, &c, &symbol);) {
		/* A file's local symbols follow its name; those that the linker hid follow none. */
		if (symbol.type == STT_FILE) {
			if (symbol.name)
				vector_push(&table->units, elf_string(strings, symbol.name));
			unit = symbol.name ? (uint32_t)table->units.count : 0;
		}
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
		bool is_static = symbol.binding == STB_LOCAL && symbol.visibility == STV_DEFAULT;
		vector_push(&table->symbols,
			    (struct table_symbol){ .name = name,
						   .unit = is_static ? unit : 0,
						   .is_static = is_static,
						   .type = symbol.type,
						   .binding = symbol.binding,
						   .sized = symbol.size,
						   .is_dynamic = section->type == SHT_DYNSYM });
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
	vector_deinit(&table->units);
	index_map_deinit(&table->originals);
	vector_deinit(&table->earlier_namesakes);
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

void table_symbol_demangle(struct table_symbol *symbol, struct string_table *strings)
{
	if (symbol->readable)
		return;
	symbol->readable = demangle_intern(strings, symbol->name);
	symbol->parameters = demangle_parameters(strings, symbol->name);
}

static bool is_clone(const struct table_symbol *symbol)
{
	return strchr(symbol->name, '.');
}

static uint64_t original_key(const struct table_symbol *symbol)
{
	return hash_bytes(symbol->name, strcspn(symbol->name, "."));
}

static void index_originals(struct symbol_table *table)
{
	vector_resize(&table->earlier_namesakes, table->symbols.count);
	for (uint32_t i = 0; i < table->symbols.count; i++) {
		const struct table_symbol *symbol = &table->symbols.items[i];
		if (is_clone(symbol))
			continue;
		uint32_t *last = index_map_insert(&table->originals, original_key(symbol), NULL);
		table->earlier_namesakes.items[i] = *last;
		*last = i + 1;
	}
}

/*
 * A clone is always local, even one of a function that is not. Its original is the static of its
 * own file, else the global one. `strip -g` removes the files' names: then the nearest is taken.
 */
static const struct table_symbol *original_of(struct symbol_table *table,
					      const struct table_symbol *clone)
{
	if (!table->earlier_namesakes.count)
		index_originals(table);
	const struct table_symbol *best = NULL;
	const uint32_t *last = index_map_find(&table->originals, original_key(clone));
	for (uint32_t at = last ? *last : 0; at; at = table->earlier_namesakes.items[at - 1]) {
		const struct table_symbol *each = &table->symbols.items[at - 1];
		if (each->unit && each->unit == clone->unit)
			return each;
		if (!each->unit && (!best || labs(each - clone) < labs(best - clone)))
			best = each;
	}
	return best ?: clone;
}

const char *symbol_table_origin(struct symbol_table *table, const struct table_symbol *symbol,
				struct string_table *strings)
{
	if (name_is_mangled(symbol->name) && !name_has_internal_linkage(symbol->name))
		return "";
	/* Link-time optimisation joins the files, and numbers the statics whose names clash. */
	const char *renamed = strstr(symbol->name, LTO_MARK);
	if (!renamed && is_clone(symbol))
		symbol = original_of(table, symbol);
	AUTO(vector_deinit) struct buffer origin = { 0 };
	if (renamed)
		buffer_printf(&origin, "static#%lu", strtoul(renamed + strlen(LTO_MARK), NULL, 10));
	else if (symbol->unit)
		buffer_printf(&origin, "%s#%" PRIu32, table->units.items[symbol->unit - 1],
			      symbol->unit);
	else if (symbol->is_static && !is_clone(symbol))
		buffer_printf(&origin, "static#%td", symbol - table->symbols.items);
	return string_keep(strings, buffer_text(&origin));
}
