#include "symbol/symbolizer.h"

#include "symbol/debug_file.h"
#include "symbol/demangle.h"
#include "symbol/dwarf_index.h"
#include "symbol/folded_code.h"
#include "symbol/function_starts.h"
#include "symbol/go_lines.h"
#include "symbol/plt.h"
#include "symbol/symbol_table.h"

/* The work that is done once, when first needed. */
enum step {
	STEP_FILES,
	STEP_MINI,
	STEP_CODE,
	STEP_DATA,
	STEP_PLT,
	STEP_DWARF,
	STEP_STARTS,
	STEP_STATUS,
	STEP_OVERWRITTEN
};

struct symbolizer {
	const struct binary *binary;
	struct debug_search search;
	struct string_table strings;
	unsigned int steps_done;

	struct binary *debug; /* the separate debug file */
	struct binary *mini; /* from .gnu_debugdata */
	struct go_lines *go;
	struct symbol_table code, data;
	struct plt plt;
	struct ranges starts;
	struct dwarf_index *dwarf;
	struct symbolizer_status status;
	struct source_levels levels; /* of the latest answer */
};

struct symbolizer *symbolizer_create(const struct binary *binary, const struct debug_search *search)
{
	struct symbolizer *symbolizer = NEW(struct symbolizer);
	symbolizer->binary = binary;
	symbolizer->search = *search;
	if (search->path)
		symbolizer->search.path = string_keep(&symbolizer->strings, search->path);
	if (search->symfs)
		symbolizer->search.symfs = string_keep(&symbolizer->strings, search->symfs);
	return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	vector_deinit(&symbolizer->levels);
	dwarf_index_destroy(symbolizer->dwarf);
	plt_deinit(&symbolizer->plt);
	vector_deinit(&symbolizer->starts);
	symbol_table_deinit(&symbolizer->code);
	symbol_table_deinit(&symbolizer->data);
	go_lines_destroy(symbolizer->go);
	binary_destroy(symbolizer->mini);
	binary_destroy(symbolizer->debug);
	string_table_deinit(&symbolizer->strings);
	free(symbolizer);
}

static bool first_time(struct symbolizer *symbolizer, enum step step)
{
	bool first = !(symbolizer->steps_done & 1U << step);
	symbolizer->steps_done |= 1U << step;
	return first;
}

static bool has_symbols(const struct binary *binary)
{
	return binary && elf_section_of_type(binary, SHT_SYMTAB);
}

static bool has_dwarf(const struct binary *binary)
{
	return binary && elf_section_named(binary, ".debug_info");
}

static void find_files(struct symbolizer *symbolizer)
{
	const struct binary *binary = symbolizer->binary;
	if (!first_time(symbolizer, STEP_FILES))
		return;
	if (binary->damage)
		notify_warn(symbolizer->search.notifier, "%s", binary->damage);
	if (!has_dwarf(binary))
		symbolizer->debug = debug_file_find(binary, &symbolizer->search);
	symbolizer->go = go_lines_create(binary);
}

/* A library that is overwritten in place shows us the new file's tables. */
static bool is_usable(struct symbolizer *symbolizer)
{
	if (!binary_was_overwritten(symbolizer->binary))
		return true;
	if (first_time(symbolizer, STEP_OVERWRITTEN))
		notify_warn(
			symbolizer->search.notifier,
			"%s was overwritten while it was being read; some of its names are lost",
			symbolizer->binary->name);
	return false;
}

static void add_symbols(struct symbolizer *symbolizer, const struct binary *binary, uint32_t type,
			enum symbol_class class)
{
	struct symbol_table *table =
		class == SYMBOLS_OF_CODE ? &symbolizer->code : &symbolizer->data;
	const struct elf_section *section = binary ? elf_section_of_type(binary, type) : NULL;
	if (section)
		notify_error(symbolizer->search.notifier,
			     symbol_table_add(table, binary, section, class));
}

static struct symbol_table *symbols(struct symbolizer *symbolizer, enum symbol_class class)
{
	struct symbol_table *table =
		class == SYMBOLS_OF_CODE ? &symbolizer->code : &symbolizer->data;
	if (!first_time(symbolizer, class == SYMBOLS_OF_CODE ? STEP_CODE : STEP_DATA))
		return table;

	const struct binary *binary = symbolizer->binary;
	find_files(symbolizer);
	add_symbols(symbolizer, has_symbols(symbolizer->debug) ? symbolizer->debug : binary,
		    SHT_SYMTAB, class);
	if (!table->symbols.count) {
		if (first_time(symbolizer, STEP_MINI))
			symbolizer->mini =
				debug_file_unpack_mini(binary, symbolizer->search.notifier);
		add_symbols(symbolizer, symbolizer->mini, SHT_SYMTAB, class);
		add_symbols(symbolizer, binary, SHT_DYNSYM, class);
	}
	symbol_table_sort(table);
	return table;
}

static const char *readable_name(struct symbolizer *symbolizer, const struct symbol_table *table,
				 const struct range *range)
{
	struct table_symbol *symbol = symbol_table_symbol(table, range);
	table_symbol_demangle(symbol, &symbolizer->strings);
	return symbol->readable;
}

/* The name of the indirect function that a resolver stands for, rather than the resolver's own. */
static const char *indirect_function_at(struct symbolizer *symbolizer, uint64_t resolver)
{
	const struct symbol_table *table = symbols(symbolizer, SYMBOLS_OF_CODE);
	const struct range *range = symbol_table_find(table, resolver);
	return range ? symbol_table_symbol(table, range)->name : NULL;
}

static const struct range *resolve_stub(struct symbolizer *symbolizer, uint64_t address)
{
	if (first_time(symbolizer, STEP_PLT))
		plt_init(&symbolizer->plt, symbolizer->binary);
	const struct range *range = ranges_find(&symbolizer->plt.ranges, address);
	if (!range)
		return NULL;
	const struct plt_stub *stub = &symbolizer->plt.stubs.items[range->value];
	const char *target =
		stub->resolver ? indirect_function_at(symbolizer, stub->resolver) : stub->target;

	AUTO(vector_deinit) struct buffer name = { 0 };
	if (target)
		demangle_append(&name, target);
	buffer_append_text(&name, name.count ? "@plt" : ".plt");
	vector_push(&symbolizer->levels,
		    source_level_named(string_keep(&symbolizer->strings, buffer_text(&name))));
	return range;
}

static const struct range *resolve_dwarf(struct symbolizer *symbolizer, uint64_t address,
					 bool folded)
{
	const struct binary *source = symbolizer->debug ? symbolizer->debug : symbolizer->binary;
	if (first_time(symbolizer, STEP_DWARF) && has_dwarf(source))
		symbolizer->dwarf =
			dwarf_index_create(source, &symbolizer->search, &symbolizer->strings);
	return symbolizer->dwarf ? dwarf_index_resolve(symbolizer->dwarf, address, folded,
						       &symbolizer->levels) :
				   NULL;
}

/* The symbol table names the function, so that it reads the same with and without DWARF. */
static void name_by_symbol(struct symbolizer *symbolizer, struct folded_code *code,
			   struct resolved_code *out)
{
	if (!symbolizer->levels.count)
		vector_push(&symbolizer->levels, source_level_named(""));
	struct source_level *level = &symbolizer->levels.items[0];
	folded_code_prefer(code, level);
	const struct table_symbol *symbol = code->functions.items[0];
	level->name = symbol->readable;
	level->symbol = symbol->name;
	level->parameters = symbol->parameters;
	if (!level->declared_line)
		level->origin =
			symbol_table_origin(&symbolizer->code, symbol, &symbolizer->strings);
	out->folded_count = (uint32_t)code->functions.count - 1;
	out->folded_names = folded_code_others(code, &symbolizer->strings);
}

static const struct range *resolve_function(struct symbolizer *symbolizer, uint64_t address,
					    enum resolve_detail detail, struct resolved_code *out)
{
	const struct symbol_table *table = symbols(symbolizer, SYMBOLS_OF_CODE);
	const struct range *symbol = symbol_table_find(table, address);
	AUTO(folded_code_deinit) struct folded_code code = { 0 };
	if (symbol)
		folded_code_init(&code, table, symbol, &symbolizer->strings);
	const struct range *described =
		detail == RESOLVE_LINES ?
			resolve_dwarf(symbolizer, address, code.functions.count > 1) :
			NULL;
	if (!symbol)
		return described && symbolizer->levels.items[0].name[0] ? described : NULL;
	name_by_symbol(symbolizer, &code, out);
	return symbol;
}

/* An inlined call whose name is lost, with a missing dwz file say, would be a blank frame. */
static void drop_nameless_calls(struct source_levels *levels)
{
	size_t kept = 1;
	while (kept < levels->count && levels->items[kept].name[0])
		kept++;
	levels->count = kept;
}

bool symbolizer_resolve(struct symbolizer *symbolizer, uint64_t address, enum resolve_detail detail,
			struct resolved_code *out)
{
	struct source_levels *levels = &symbolizer->levels;
	levels->count = 0;
	*out = (struct resolved_code){ .folded_names = "" };
	if (!is_usable(symbolizer))
		return false;
	find_files(symbolizer);

	if (!symbolizer->go || !go_lines_resolve(symbolizer->go, address, levels, out)) {
		const struct range *range =
			plt_holds(symbolizer->binary, address) ?
				resolve_stub(symbolizer, address) :
				resolve_function(symbolizer, address, detail, out);
		if (!range)
			return false;
		out->address = range->start;
		out->size = range->end - range->start;
	}
	drop_nameless_calls(levels);
	if (detail == RESOLVE_NAME) {
		struct source_level *level = &levels->items[0];
		level->file = level->declared_file = "";
		level->line = level->declared_line = 0;
		levels->count = 1;
	}
	out->levels = levels->items;
	out->level_count = levels->count;
	return true;
}

bool symbolizer_find_bounds(struct symbolizer *symbolizer, uint64_t address, uint64_t *start,
			    uint64_t *end)
{
	if (!is_usable(symbolizer) || !symbolizer_status(symbolizer).stripped)
		return false;
	if (first_time(symbolizer, STEP_STARTS))
		function_starts_find(symbolizer->binary, symbols(symbolizer, SYMBOLS_OF_CODE),
				     &symbolizer->starts);
	const struct range *range = ranges_find(&symbolizer->starts, address);
	if (range) {
		*start = range->start;
		*end = range->end;
	}
	return range;
}

bool symbolizer_resolve_data(struct symbolizer *symbolizer, uint64_t address, const char **name,
			     uint64_t *offset)
{
	if (!is_usable(symbolizer))
		return false;
	const struct symbol_table *table = symbols(symbolizer, SYMBOLS_OF_DATA);
	const struct range *range = symbol_table_find(table, address);
	if (!range)
		return false;
	*name = readable_name(symbolizer, table, range);
	*offset = address - range->start;
	return true;
}

bool symbolizer_find(struct symbolizer *symbolizer, const char *name, uint64_t *address)
{
	if (!is_usable(symbolizer))
		return false;
	const struct range *range =
		symbol_table_find_named(symbols(symbolizer, SYMBOLS_OF_CODE), name);
	if (!range)
		range = symbol_table_find_named(symbols(symbolizer, SYMBOLS_OF_DATA), name);
	if (range)
		*address = range->start;
	return range;
}

struct symbolizer_status symbolizer_status(struct symbolizer *symbolizer)
{
	if (!first_time(symbolizer, STEP_STATUS))
		return symbolizer->status;
	find_files(symbolizer);
	const struct binary *binary = symbolizer->binary, *debug = symbolizer->debug;
	bool described = symbolizer->go || has_dwarf(binary) || has_dwarf(debug);
	return symbolizer->status = (struct symbolizer_status){
		.stripped = !described && !has_symbols(binary) && !has_symbols(debug) &&
			    !elf_section_named(binary, ".gnu_debugdata"),
		.has_lines = described,
		.debug_path = debug ? debug->name : "",
	};
}

const struct binary *symbolizer_debug_file(struct symbolizer *symbolizer)
{
	find_files(symbolizer);
	return symbolizer->debug;
}
