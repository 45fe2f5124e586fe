#include "symbol/folded_code.h"

#include "base/text.h"
#include "symbol/demangle.h"

/* A large program has thousands of functions that only return. */
#define NAMES_MAX 16

/*
 * Nothing in a symbol table marks an alias. Those of C libraries are weak, versioned or reserved,
 * or have a longer name for the same thing: `open` and `open64`.
 */
static bool looks_like_alias(const struct table_symbol *symbol, const struct table_symbol *best)
{
	if (symbol->type != STT_FUNC || !symbol->sized || strchr(symbol->name, '@'))
		return true;
	if (name_is_mangled(symbol->name))
		return false;
	/* The linker makes local the weak names that a library does not export. */
	if (best->binding == STB_WEAK && symbol->binding == STB_LOCAL)
		return true;
	size_t length = strlen(best->name);
	return symbol->binding == STB_WEAK || symbol->name[0] == '_' || symbol->is_dynamic ||
	       (text_starts_with(symbol->name, best->name) &&
		text_equal(symbol->name + length, "64"));
}

void folded_code_init(struct folded_code *code, const struct symbol_table *table,
		      const struct range *best, struct string_table *strings)
{
	*code = (struct folded_code){ 0 };
	const struct range *first = best, *end = table->ranges.items + table->ranges.count;
	while (first > table->ranges.items && first[-1].start == best->start)
		first--;

	/* A constructor has several symbols, which all read the same. */
	AUTO(index_map_deinit) struct index_map seen = { 0 };
	struct table_symbol *own = symbol_table_symbol(table, best);
	table_symbol_demangle(own, strings);
	vector_push(&code->functions, own);
	/* If the best name is itself an alias, the first that is none is the same function. */
	bool owner_is_due = looks_like_alias(own, own);
	for (const struct range *range = first; range < end && range->start == best->start;
	     range++) {
		struct table_symbol *symbol = symbol_table_symbol(table, range);
		if (range->end != best->end || looks_like_alias(symbol, own))
			continue;
		if (owner_is_due) {
			owner_is_due = false;
			continue;
		}
		table_symbol_demangle(symbol, strings);
		bool added;
		index_map_insert(&seen,
				 key_pair(string_lookup(strings, symbol->readable),
					  string_lookup(strings, symbol->parameters)),
				 &added);
		if (added &&
		    (symbol->readable != own->readable || symbol->parameters != own->parameters))
			vector_push(&code->functions, symbol);
	}
}

void folded_code_deinit(struct folded_code *code)
{
	vector_deinit(&code->functions);
}

void folded_code_prefer(struct folded_code *code, const struct source_level *described)
{
	vector_for_each(slot, &code->functions) {
		struct table_symbol *symbol = *slot;
		if (text_equal(symbol->readable, described->name) &&
		    (!*described->parameters ||
		     text_equal(symbol->parameters, described->parameters))) {
			*slot = code->functions.items[0];
			code->functions.items[0] = symbol;
			return;
		}
	}
}

const char *folded_code_others(const struct folded_code *code, struct string_table *strings)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	for (size_t i = 1; i < code->functions.count && i <= NAMES_MAX; i++) {
		const struct table_symbol *symbol = code->functions.items[i];
		bool is_overload = symbol->readable == code->functions.items[0]->readable;
		buffer_printf(&text, "%s%s%s", i > 1 ? "\t" : "", symbol->readable,
			      is_overload ? symbol->parameters : "");
	}
	return string_keep(strings, buffer_text(&text));
}
