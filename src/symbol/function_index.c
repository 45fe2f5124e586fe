#include "symbol/function_index.h"

#include <ctype.h>

#include "symbol/debug_file.h"
#include "symbol/go_lines.h"
#include "symbol/symbol_table.h"

#define SUGGESTIONS_MOST 6
#define GO_ALIGNMENT 16

struct function_index {
	const struct binary *binary;
	struct binary *debug;
	struct go_lines *go;
	struct symbol_table table;
	struct string_table strings;
};

static bool add_symbols(struct function_index *index, const struct binary *binary, uint32_t type)
{
	const struct elf_section *section = binary ? elf_section_of_type(binary, type) : NULL;
	if (section)
		error_discard(symbol_table_add(&index->table, binary, section, SYMBOLS_OF_CODE));
	return section;
}

/* A stripped Go program still has the table with which it prints its stacks. */
static void add_go_functions(struct function_index *index)
{
	AUTO(vector_deinit) struct source_levels levels = { 0 };
	vector_for_each(segment, &index->binary->segments) {
		for (uint64_t at = segment->address; segment->executable && segment->data &&
						     at - segment->address < segment->file_size;) {
			struct resolved_code code;
			levels.count = 0;
			if (!go_lines_resolve(index->go, at, &levels, &code) ||
			    code.address + code.size <= at) {
				at += GO_ALIGNMENT;
				continue;
			}
			at = code.address + code.size;
			ranges_add(&index->table.ranges, code.address, at,
				   (uint32_t)index->table.symbols.count);
			vector_push(&index->table.symbols,
				    { levels.items[0].name, .type = STT_FUNC, .binding = STB_GLOBAL,
				      .sized = true });
		}
	}
}

struct function_index *function_index_create(const struct binary *binary,
					     const struct debug_search *search)
{
	struct function_index *index = NEW(struct function_index);
	index->binary = binary;
	index->go = go_lines_create(binary);
	if (!add_symbols(index, binary, SHT_SYMTAB)) {
		index->debug = debug_file_find(binary, search);
		if (!add_symbols(index, index->debug, SHT_SYMTAB))
			add_symbols(index, binary, SHT_DYNSYM);
		if (index->go)
			add_go_functions(index);
	}
	symbol_table_sort(&index->table);
	return index;
}

void function_index_destroy(struct function_index *index)
{
	if (!index)
		return;
	symbol_table_deinit(&index->table);
	string_table_deinit(&index->strings);
	go_lines_destroy(index->go);
	binary_destroy(index->debug);
	free(index);
}

static bool is_word_character(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

/* The last word before any parameters or template arguments: every linker's name for it has it. */
static char *last_word(const char *wanted)
{
	const char *end = strstr(wanted, ") const");
	end = end ? end + 1 : wanted + strlen(wanted);
	for (int depth = 0; end > wanted && (depth || !is_word_character(end[-1])); end--)
		depth += (end[-1] == ')' || end[-1] == '>') - (end[-1] == '(' || end[-1] == '<');
	const char *start = end;
	while (start > wanted && is_word_character(start[-1]))
		start--;
	return string_copy_n(start, (size_t)(end - start));
}

/* Whether `wanted` is the name, or the name without some of its outer scopes. */
static bool is_scoped_end(const char *name, const char *wanted)
{
	size_t outer = strlen(name) - strlen(wanted);
	return text_ends_with(name, wanted) && (!outer || strchr(":./", name[outer - 1]));
}

static bool answers_to(const struct table_symbol *symbol, const char *wanted)
{
	if (text_equal(symbol->name, wanted) || is_scoped_end(symbol->readable, wanted))
		return true;
	AUTO(mem_free) char *whole = string_format("%s%s", symbol->readable, symbol->parameters);
	return is_scoped_end(whole, wanted);
}

void function_index_search(struct function_index *index, const char *wanted,
			   struct named_codes *out)
{
	AUTO(mem_free) char *word = last_word(wanted);
	/* Operators are spelt otherwise. */
	bool is_spelt = !strstr(wanted, "operator");
	vector_for_each(range, &index->table.ranges) {
		struct table_symbol *symbol = symbol_table_symbol(&index->table, range);
		if (range->end <= range->start || (is_spelt && !strstr(symbol->name, word)))
			continue;
		table_symbol_demangle(symbol, &index->strings);
		const char *version = strchr(symbol->name, '@');
		if (!answers_to(symbol, wanted) || (version && version[1] != '@'))
			continue;
		vector_push(out, { range->start, range->end - range->start, symbol->readable,
				   symbol->parameters,
				   symbol_table_origin(&index->table, symbol, &index->strings),
				   symbol->binding != STB_LOCAL,
				   strstr(symbol->name, ".cold") || strstr(symbol->name, ".part."),
				   symbol->type == STT_GNU_IFUNC });
	}
}

void function_index_suggest(struct function_index *index, const char *wanted, struct text_list *out)
{
	AUTO(mem_free) char *word = last_word(wanted);
	AUTO(index_map_deinit) struct index_map seen = { 0 };
	size_t limit = MIN(text_typo_limit(word), strlen(word) / 3);
	vector_for_each(symbol, &index->table.symbols) {
		if (out->count >= SUGGESTIONS_MOST)
			return;
		table_symbol_demangle(symbol, &index->strings);
		AUTO(mem_free) char *own = last_word(symbol->readable);
		bool is_near =
			(strlen(word) > 3 && strcasestr(own, word)) ||
			(strlen(own) <= strlen(word) + limit && text_distance(own, word) <= limit);
		bool is_new = false;
		if (is_near)
			index_map_insert(&seen, (uintptr_t)symbol->readable, &is_new);
		if (is_new)
			vector_push(out, string_copy(symbol->readable));
	}
}

bool function_index_mentions(const struct function_index *index, const char *wanted)
{
	/* Go's table has the whole names of inlined functions. */
	AUTO(mem_free) char *word = index->go ? string_copy(wanted) : last_word(wanted);
	struct binary_bytes bytes;
	uint64_t text_address;
	if (!go_lines_locate(index->binary, &bytes, &text_address) &&
	    !binary_section(index->debug ?: index->binary, ".debug_str", &bytes))
		return false;
	size_t size = strlen(word) + 1;
	const uint8_t *end = bytes.data + bytes.size;
	for (const uint8_t *at = bytes.data; (at = memmem(at, (size_t)(end - at), word, size));
	     at++)
		if (at == bytes.data || !is_word_character((char)at[-1]))
			return size > 1;
	return false;
}

bool function_index_bounds(const struct function_index *index, uint64_t address, uint64_t *start,
			   uint64_t *end)
{
	const struct range *range = symbol_table_find(&index->table, address);
	if (!range || !symbol_table_symbol(&index->table, range)->sized)
		return false;
	*start = range->start;
	*end = range->end;
	return true;
}

bool function_index_is_go(const struct function_index *index, uint64_t address)
{
	AUTO(vector_deinit) struct source_levels levels = { 0 };
	struct resolved_code code;
	return index->go && go_lines_resolve(index->go, address, &levels, &code);
}
