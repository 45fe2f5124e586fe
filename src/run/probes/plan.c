#include "run/probes/plan.h"

#include "base/file.h"

#define CANDIDATES_SHOWN 8

struct candidate {
	struct module *module;
	struct named_code code;
	unsigned int rank; /* only the highest count */
};

DEFINE_VECTOR(candidates, struct candidate);

static const char *module_name(const struct module *module)
{
	return path_base_name(module->map.path);
}

/* "libc" will do for "libc.so.6", and "util.c" for "util.c#7". */
static bool is_file(const char *name, const char *wanted)
{
	return text_starts_with(name, wanted) && strchr(".-#", name[strlen(wanted)]);
}

/* The program's own function hides a library's, and what a library exports hides a static. */
static unsigned int rank_of(const struct module *module, const struct named_code *code,
			    const char *name)
{
	bool is_program = module->binary->is_executable;
	return (unsigned int)is_program << 2 | text_equal(code->name, name) << 1 |
	       (!is_program && code->is_global);
}

static void gather(struct modules *modules, const char *file, const char *name,
		   struct candidates *out)
{
	AUTO(vector_deinit) struct named_codes codes = { 0 };
	vector_for_each(module, modules) {
		bool has_program = out->count && out->items[0].module->binary->is_executable;
		if (has_program || !module_open(module))
			continue;
		codes.count = 0;
		function_index_search(module_functions(module), name, &codes);
		vector_for_each(code, &codes) {
			struct candidate candidate = { module, *code, rank_of(module, code, name) };
			if (code->is_part ||
			    (file && !is_file(module_name(module), file) &&
			     !is_file(code->origin, file)) ||
			    (out->count && candidate.rank < out->items[0].rank))
				continue;
			if (out->count && candidate.rank > out->items[0].rank)
				out->count = 0;
			bool is_alias = out->count && vector_last(out)->module == module &&
					vector_last(out)->code.address == code->address;
			if (!is_alias)
				vector_push(out, candidate);
		}
	}
}

static struct error *refuse_missing(struct modules *modules, const char *wanted, const char *name)
{
	AUTO(text_list_deinit) struct text_list near = { 0 };
	bool is_inlined = false;
	vector_for_each(module, modules) {
		if (near.count || !module_open(module))
			continue;
		function_index_suggest(module_functions(module), name, &near);
		is_inlined |= wanted == name && module->binary->is_executable &&
			      function_index_mentions(module_functions(module), name);
	}
	AUTO(vector_deinit) struct buffer names = { 0 };
	vector_for_each(each, &near)
		buffer_printf(&names, "%s%s", names.count ? ", " : "; near matches: ", *each);
	if (is_inlined)
		return error_advise(
			error_usage(
				"%s has no code of its own: it is inlined wherever it is called, "
				"or is no function%s",
				wanted, buffer_text(&names)),
			"time its caller, or build it as noinline");
	struct error *err = error_usage("no function %s in the program or its libraries%s", wanted,
					buffer_text(&names));
	if (near.count)
		return err;
	return error_advise(err, "it needs a symbol; if it comes later, by exec or dlopen, attach "
				 "with -p");
}

/* Clones and the instances of a generic function are one. */
static bool is_same_function(const struct candidate *a, const struct candidate *b)
{
	return a->module == b->module && text_equal(a->code.name, b->code.name) &&
	       text_equal(a->code.parameters, b->code.parameters) &&
	       text_equal(a->code.origin, b->code.origin);
}

static struct error *check_unique(const struct candidates *candidates, const char *wanted)
{
	const struct candidate *first = candidates->items;
	bool is_unique = true, is_one_module = true;
	vector_for_each(each, candidates) {
		is_unique &= is_same_function(each, first);
		is_one_module &= each->module == first->module;
	}
	if (is_unique && first->code.is_indirect)
		return error_advise(
			error_usage("%s has several versions, of which the loader picks one",
				    wanted),
			"name the one that hotwait report shows");
	if (is_unique)
		return NULL;

	AUTO(vector_deinit) struct buffer names = { 0 };
	for (size_t i = 0; i < MIN(candidates->count, CANDIDATES_SHOWN); i++) {
		const struct candidate *each = &candidates->items[i];
		if (i && is_same_function(each, each - 1))
			continue;
		const char *file = is_one_module ? each->code.origin : module_name(each->module);
		buffer_printf(&names, "%s'%s%s%s%s'", i ? ", " : "", file, *file ? ":" : "",
			      each->code.name, each->code.parameters);
	}
	return error_advise(error_usage("%s is ambiguous", wanted), "name one of %s%s",
			    buffer_text(&names),
			    candidates->count > CANDIDATES_SHOWN ? ", ..." : "");
}

static bool add_place(struct probe_places *places, const struct module *module, uint64_t address)
{
	struct probe_place place;
	if (!module_place(module, address, 0, &place))
		return false;
	vector_for_each(known, places)
		if (known->address == place.address)
			return true;
	vector_push(places, place);
	return true;
}

static void add_candidate(struct probe_plan *plan, const struct candidate *candidate)
{
	struct module *module = candidate->module;
	const struct named_code *code = &candidate->code;
	struct exit_search search = module_exit_search(module, code->address);
	struct function_exits exits;
	function_exits_find(&search, (struct extent){ code->address, code->address + code->size },
			    &exits);
	plan->is_go = search.is_go;
	add_place(&plan->entries, module, exits.entry);
	/* Two probes on one instruction, as in an empty function, fire in no certain order. */
	plan->has_all_exits &= exits.is_complete &&
			       !(exits.returns.count && exits.returns.items[0] == exits.entry);
	vector_for_each(address, &exits.returns)
		plan->has_all_exits &= add_place(&plan->exits, module, *address);
	for (size_t i = 0; i < exits.own_return_count; i++)
		if (exits.returns.items[i] != exits.entry)
			add_place(&plan->own_exits, module, exits.returns.items[i]);
	vector_deinit(&exits.returns);

	plan->entry_is_stepped = exits.entry_is_stepped;
	if (exits.loops_to_entry)
		plan->reentry = REENTRY_LOOPS;
	else if (exits.is_tail_called)
		plan->reentry = REENTRY_NESTS;
}

struct error *probe_plan_make(struct modules *modules, const char *wanted, struct probe_plan *out)
{
	const char *colon = strchr(wanted, ':');
	bool has_file = colon && colon[1] != ':';
	AUTO(mem_free) char *file =
		has_file ? string_copy_n(wanted, (size_t)(colon - wanted)) : NULL;
	const char *name = has_file ? colon + 1 : wanted;
	AUTO(vector_deinit) struct candidates candidates = { 0 };
	if (*name)
		gather(modules, file, name, &candidates);
	if (!candidates.count)
		return refuse_missing(modules, wanted, name);
	TRY(check_unique(&candidates, wanted));

	/* Two namesakes may be timed at once, so the user's way to tell them apart stays. */
	bool is_qualified = has_file || strpbrk(name, "(");
	out->name = string_copy(
		is_qualified && !strstr(name, ".(") ? wanted : candidates.items[0].code.name);
	out->has_all_exits = true;
	vector_for_each(candidate, &candidates)
		add_candidate(out, candidate);
	return NULL;
}

void probe_plan_deinit(struct probe_plan *plan)
{
	free(plan->name);
	vector_deinit(&plan->entries);
	vector_deinit(&plan->exits);
	vector_deinit(&plan->own_exits);
}
