#include "analysis/query/functions.h"

#include "analysis/query/folding.h"
#include "analysis/query/namesakes.h"
#include "base/text.h"
#include "runtime/runtime.h"

#define UNKNOWN_NAME "[unknown]"

const char *const frame_choice_names[FRAME_CHOICE_COUNT + 1] = { "language", "native", "all" };

static enum code_class classify(const struct profile *profile, const struct profile_object *object)
{
	switch (object->kind) {
	case OBJECT_KERNEL:
	case OBJECT_MODULE:
		return CODE_KERNEL;
	case OBJECT_LABEL:
		return CODE_LABEL;
	case OBJECT_VDSO:
		return CODE_LIBRARY;
	case OBJECT_FILE:
		if (!(object->flags & OBJECT_MAIN) &&
		    strstr(profile_string(profile, object->name), ".so"))
			return CODE_LIBRARY;
		return CODE_USER;
	default:
		return CODE_USER;
	}
}

static uint32_t add_function(struct function_table *table, const char *name,
			     struct function function)
{
	function.name_id = string_intern(&table->names, name);
	function.name = function.plain_name = string_text(&table->names, function.name_id);
	function.parameters = function.parameters ?: "";
	function.origin = function.origin ?: "";
	function.folded_names = "";
	vector_push(table, function);
	return (uint32_t)table->count - 1;
}

/* An object, and strings of the profile. The name is 0 for code that has none. */
struct identity {
	uint32_t object, name, parameters, origin;
};

DEFINE_MAP(identity_map, struct identity, uint32_t);

struct builder {
	struct function_table *table;
	enum frame_choice frames;
	uint32_t *first_alike; /* by object */
	struct identity_map known, activities;
	/* By what an inlined call may know of itself: the one fuller function, or SEVERAL. */
	struct identity_map completions;
};

#define SEVERAL UINT32_MAX

/* One function stands for all those of an object that do the same work for a runtime. */
static uint32_t intern_activity(struct builder *builder, const char *name, struct function function)
{
	struct identity identity = { function.object, string_intern(&builder->table->names, name) };
	bool added;
	uint32_t *id = identity_map_insert(&builder->activities, identity, &added);
	function.parameters = function.origin = NULL;
	function.is_activity = true;
	if (added)
		*id = add_function(builder->table, name, function);
	return *id;
}

static uint32_t intern_function(struct builder *builder, struct identity identity)
{
	bool added;
	uint32_t *id = identity_map_insert(&builder->known, identity, &added);
	if (!added)
		return *id;

	struct function_table *table = builder->table;
	const struct profile *profile = table->profile;
	const struct profile_object *object = &profile->objects.items[identity.object];
	struct function function = {
		.parameters = profile_string(profile, identity.parameters),
		.origin = profile_string(profile, identity.origin),
		.dso = object->name ? profile_string(profile, object->name) : UNKNOWN_NAME,
		.object = identity.object,
		.code = classify(profile, object),
		.named = identity.name,
		.called = !identity.name,
	};
	const char *text = profile_string(profile, identity.name);
	function.stripped = text_starts_with(text, function.dso) &&
			    text_starts_with(text + strlen(function.dso), "+0x");
	function.is_runtimes = object->flags & OBJECT_RUNTIME && builder->frames == FRAMES_ALL;
	if (object->kind == OBJECT_LANGUAGE)
		function.runtime = runtime_named(function.dso);
	/* It is in no stack that is shown, and must not be found in place of its machine code. */
	if (function.runtime && builder->frames == FRAMES_NATIVE)
		function.named = false;
	if (function.runtime && function.runtime->is_library)
		function.is_runtimes = function.runtime->is_library(text, function.origin);
	const struct runtime_clue *clue =
		object->flags & OBJECT_RUNTIME && builder->frames == FRAMES_LANGUAGE ?
			runtime_find_clue(NULL, text) :
			NULL;
	if (clue && clue->activity)
		return *id = intern_activity(builder, clue->activity, function);
	if (identity.name || function.dso[0] == '[')
		return *id = add_function(table, identity.name ? text : function.dso, function);
	AUTO(mem_free) char *bracketed = string_format("[%s]", function.dso);
	return *id = add_function(table, bracketed, function);
}

/* Joined recordings each bring a kernel, labels and generated code. Their functions are one. */
static uint32_t *find_first_alike(const struct profile *profile)
{
	AUTO(index_map_deinit) struct index_map firsts = { 0 };
	uint32_t *first_alike = mem_alloc(profile->objects.count, sizeof(*first_alike));
	for (uint32_t i = 1; i < profile->objects.count; i++) {
		const struct profile_object *object = &profile->objects.items[i];
		uint32_t *first =
			index_map_insert(&firsts, key_pair(object->kind, object->name), NULL);
		if (!*first || object->kind == OBJECT_FILE || object->kind == OBJECT_VDSO)
			*first = i;
		first_alike[i] = *first;
	}
	return first_alike;
}

static struct identity identity_of(const struct builder *builder, const struct profile_frame *frame,
				   uint32_t function)
{
	const struct profile *profile = builder->table->profile;
	const struct profile_function *source = &profile->functions.items[function];
	/* Which module holds an address is only certain once the kernel has named it. */
	bool in_kernel = classify(profile, &profile->objects.items[frame->object]) == CODE_KERNEL;
	uint32_t object = in_kernel && source->object ? source->object : frame->object;
	return (struct identity){ builder->first_alike[object], source->name, source->parameters,
				  source->origin };
}

static void offer_completion(struct builder *builder, struct identity partial, uint32_t id)
{
	bool added;
	uint32_t *slot = identity_map_insert(&builder->completions, partial, &added);
	*slot = added || *slot == id ? id : SEVERAL;
}

/* The functions that hold code come first, since more is known of them than of inlined calls. */
static void add_holder(struct builder *builder, const struct profile_frame *frame)
{
	struct function_table *table = builder->table;
	const struct profile *profile = table->profile;
	if (!frame->location_count) {
		intern_function(builder, (struct identity){ builder->first_alike[frame->object] });
		return;
	}
	uint32_t index = profile->locations.items[frame->first_location].function;
	struct identity identity = identity_of(builder, frame, index);
	uint32_t id = intern_function(builder, identity);
	struct function *function = &table->items[id];
	const struct profile_function *source = &profile->functions.items[index];
	if (source->folded_count) {
		function->folded_count = source->folded_count;
		function->folded_names = profile_string(profile, source->folded_names);
	}
	if (function->called)
		return;
	function->called = true;
	identity.parameters = 0;
	offer_completion(builder, identity, id);
	identity.origin = 0;
	offer_completion(builder, identity, id);
}

/* Debug information may leave out an inlined call's parameters, or its origin as well. */
static uint32_t intern_inlined(struct builder *builder, struct identity identity)
{
	const uint32_t *fuller = identity_map_find(&builder->completions, identity);
	return fuller && *fuller != SEVERAL ? *fuller : intern_function(builder, identity);
}

static void add_calls(struct builder *builder, uint32_t index, bool inlines)
{
	struct function_table *table = builder->table;
	const struct profile *profile = table->profile;
	const struct profile_frame *frame = &profile->frames.items[index];
	struct identity nameless = { builder->first_alike[frame->object] };
	if (!frame->location_count)
		vector_push(&table->calls,
			    { .function = intern_function(builder, nameless), .frame = index });

	uint32_t count = inlines ? frame->location_count : MIN(frame->location_count, 1);
	for (uint32_t i = 0; i < count; i++) {
		const struct profile_location *at =
			&profile->locations.items[frame->first_location + i];
		const struct profile_function *source = &profile->functions.items[at->function];
		struct identity identity = identity_of(builder, frame, at->function);
		uint32_t id =
			i ? intern_inlined(builder, identity) : intern_function(builder, identity);
		struct function *function = &table->items[id];
		if (!function->source ||
		    (source->size && !profile->functions.items[function->source].size))
			function->source = at->function;
		vector_push(&table->calls, { id, at->file, at->line, index, i > 0 });
	}
}

void function_table_init(struct function_table *table, const struct profile *profile, bool inlines,
			 enum frame_choice frames)
{
	profile = profile->recorded ?: profile;
	*table = (struct function_table){ .profile = profile, .recorded = profile };
	struct builder builder = { table, frames, find_first_alike(profile) };
	intern_function(&builder, (struct identity){ 0 });
	add_function(
		table, "[truncated]",
		(struct function){
			.dso = UNKNOWN_NAME, .code = CODE_LABEL, .named = true, .called = true });

	vector_for_each(frame, &profile->frames)
		add_holder(&builder, frame);
	table->first_call = mem_alloc(profile->frames.count + 1, sizeof(*table->first_call));
	for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
		add_calls(&builder, frame, inlines);
		table->first_call[frame + 1] = (uint32_t)table->calls.count;
	}
	namesakes_tell_apart(table);
	free(builder.first_alike);
	identity_map_deinit(&builder.known);
	identity_map_deinit(&builder.completions);
	identity_map_deinit(&builder.activities);

	struct profile_stack *folded = stacks_fold(table, frames);
	if (!folded)
		return;
	struct profile *shown = mem_copy(profile, sizeof(*profile));
	shown->stacks.items = folded;
	shown->recorded = profile;
	table->profile = shown;
}

void function_table_deinit(struct function_table *table)
{
	if (table->profile != table->recorded) {
		free(table->profile->stacks.items);
		free((struct profile *)table->profile);
	}
	free(table->items);
	vector_deinit(&table->calls);
	free(table->first_call);
	string_table_deinit(&table->names);
}

void stack_calls(const struct function_table *table, uint32_t stack, struct call_list *out)
{
	const struct profile_stack *stacks = table->profile->stacks.items;
	out->count = 0;
	if (stack < STACK_ROOTS)
		vector_push(out, { .function = FUNCTION_UNKNOWN });
	for (; stack >= STACK_ROOTS; stack = stacks[stack].parent) {
		size_t count;
		const struct call *calls = frame_calls(table, stacks[stack].frame, &count);
		while (count)
			vector_push(out, calls[--count]);
	}
	if (stack_end_is_truncated(stack))
		vector_push(out, { .function = FUNCTION_TRUNCATED });

	for (size_t low = 0, high = out->count - 1; low < high; low++, high--) {
		struct call swapped = out->items[low];
		out->items[low] = out->items[high];
		out->items[high] = swapped;
	}
}

bool *stacks_under(const struct function_table *table, uint32_t function)
{
	const struct profile *profile = table->profile;
	bool *under = mem_alloc(profile->stacks.count, sizeof(*under));
	for (size_t i = 0; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];
		if (stack->parent >= STACK_ROOTS)
			under[i] = under[stack->parent];
		else
			under[i] = function == FUNCTION_TRUNCATED &&
				   stack_end_is_truncated(stack->end);
		size_t count;
		const struct call *calls = frame_calls(table, stack->frame, &count);
		while (count--)
			under[i] |= calls[count].function == function;
	}
	return under;
}

uint32_t stack_user_part(const struct function_table *table, uint32_t stack)
{
	const struct profile_stack *stacks = table->profile->stacks.items;
	for (uint32_t at = stack; at >= STACK_ROOTS; at = stacks[at].parent)
		if (frame_function(table, stacks[at].frame)->code != CODE_KERNEL)
			return at;
	return stack;
}

/* Whether `name`, which a tab may end, is `text` with or without more detail. */
static bool name_begins_with(const char *name, const char *text)
{
	if (!text_starts_with(name, text))
		return false;
	const char *rest = name + strlen(text);
	return strchr("(.\t", *rest) || text_starts_with(rest, " (or ");
}

bool function_answers_to(const struct function *function, const char *text)
{
	if (text_equal(function->name, text) || name_begins_with(function->plain_name, text))
		return true;
	if (text_starts_with(text, function->plain_name) &&
	    text_equal(text + strlen(function->plain_name), function->parameters))
		return true;
	for (const char *name = function->folded_names; *name; name += strspn(name, "\t")) {
		if (name_begins_with(name, text))
			return true;
		name += strcspn(name, "\t");
	}
	return false;
}

bool function_is_runtime(const struct function *function)
{
	static const char *const libraries[] = {
		"libc.so", "libc-", "libpthread", "libstdc++", "libc++", "libgcc_s",
		"libgomp", "librt", "ld-",	  "libstd-",   "[vdso]",
	};
	/* What is inlined or linked statically can only be told by its name. */
	static const char *const names[] = {
		"std::",     "<std::",	"core::",     "<core::",   "alloc::",	  "<alloc::",
		"__",	     "_IO_",	"pthread_",   "futex_",	   "lll_",	  "runtime.",
		"sync.",     "syscall", "time.Sleep", "internal/", "parking_lot", "clock_nanosleep",
		"nanosleep", "usleep",
	};
	if (function->runtime || function->is_runtimes)
		return function->is_runtimes;
	if (function->code == CODE_KERNEL || function->code == CODE_LABEL ||
	    text_equal(function->plain_name, "_start"))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
		if (text_starts_with(function->dso, libraries[i]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_starts_with(function->name, names[i]))
			return true;
	return false;
}

/* Whether a function of the user's, in a language, is on the stack. */
static bool has_script(const struct function_table *table, uint32_t stack)
{
	const struct profile_stack *stacks = table->profile->stacks.items;
	for (size_t count; stack >= STACK_ROOTS; stack = stacks[stack].parent)
		for (const struct call *calls = frame_calls(table, stacks[stack].frame, &count);
		     count--;) {
			const struct function *function = &table->items[calls[count].function];
			if (function->runtime && !function_is_runtime(function))
				return true;
		}
	return false;
}

struct call stack_site(const struct function_table *table, uint32_t stack)
{
	const struct profile_stack *stacks = table->profile->stacks.items;
	size_t count;
	const struct call *nameless = NULL;
	stack = stack_user_part(table, stack);
	for (uint32_t at = stack; at >= STACK_ROOTS; at = stacks[at].parent) {
		const struct call *calls = frame_calls(table, stacks[at].frame, &count);
		while (count--) {
			const struct function *function = &table->items[calls[count].function];
			bool is_of_the_machine =
				!function->runtime &&
				table->profile->objects.items[function->object].flags &
					OBJECT_RUNTIME;
			if (function_is_runtime(function) ||
			    (is_of_the_machine && has_script(table, at)))
				continue;
			if (function->named && !function->stripped)
				return calls[count];
			nameless = nameless ?: &calls[count];
		}
	}
	return nameless ? *nameless : *frame_calls(table, stacks[stack].frame, &count);
}
