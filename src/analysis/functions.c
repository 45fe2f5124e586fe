#include "analysis/functions.h"

#include "base/text.h"

#define UNKNOWN_NAME "[unknown]"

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
	function.name = string_text(&table->names, function.name_id);
	vector_push(table, function);
	return (uint32_t)table->count - 1;
}

/* `name` is a string of the profile, 0 for code that has none. */
static uint32_t intern_function(struct function_table *table, struct index_map *known,
				uint32_t object_index, uint32_t name)
{
	bool added;
	uint32_t *id = index_map_insert(known, key_pair(object_index, name), &added);
	if (!added)
		return *id;

	const struct profile *profile = table->profile;
	const struct profile_object *object = &profile->objects.items[object_index];
	struct function function = {
		.dso = object->name ? profile_string(profile, object->name) : UNKNOWN_NAME,
		.object = object_index,
		.code = classify(profile, object),
		.named = name,
		.called = !name,
	};
	const char *text = profile_string(profile, name);
	function.stripped = text_starts_with(text, function.dso) &&
			    text_starts_with(text + strlen(function.dso), "+0x");
	if (name || function.dso[0] == '[')
		return *id = add_function(table, name ? text : function.dso, function);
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

static void add_frame(struct function_table *table, struct index_map *known, uint32_t index,
		      uint32_t object, bool inlines)
{
	const struct profile *profile = table->profile;
	const struct profile_frame *frame = &profile->frames.items[index];
	if (!frame->location_count)
		vector_push(&table->calls, { .function = intern_function(table, known, object, 0),
					     .frame = index });

	uint32_t count = inlines ? frame->location_count : MIN(frame->location_count, 1);
	for (uint32_t i = 0; i < count; i++) {
		const struct profile_location *at =
			&profile->locations.items[frame->first_location + i];
		const struct profile_function *source = &profile->functions.items[at->function];
		uint32_t id = intern_function(table, known, object, source->name);
		struct function *function = &table->items[id];
		function->called |= i == 0;
		if (!function->source ||
		    (source->size && !profile->functions.items[function->source].size))
			function->source = at->function;
		vector_push(&table->calls, { id, at->file, at->line, index, i > 0 });
	}
}

void function_table_init(struct function_table *table, const struct profile *profile, bool inlines)
{
	*table = (struct function_table){ .profile = profile };
	AUTO(index_map_deinit) struct index_map known = { 0 };
	intern_function(table, &known, 0, 0);
	add_function(
		table, "[truncated]",
		(struct function){
			.dso = UNKNOWN_NAME, .code = CODE_LABEL, .named = true, .called = true });

	AUTO(mem_free) uint32_t *first_alike = find_first_alike(profile);
	table->first_call = mem_alloc(profile->frames.count + 1, sizeof(*table->first_call));
	for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
		add_frame(table, &known, frame, first_alike[profile->frames.items[frame].object],
			  inlines);
		table->first_call[frame + 1] = (uint32_t)table->calls.count;
	}
}

void function_table_deinit(struct function_table *table)
{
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

bool function_is_runtime(const struct function *function)
{
	static const char *const libraries[] = {
		"libc.so", "libc-", "libpthread", "libstdc++", "libc++", "libgcc_s",
		"libgomp", "librt", "ld-",	  "libstd-",   "[vdso]",
	};
	/* What is inlined or linked statically can only be told by its name. */
	static const char *const names[] = {
		"std::", "<std::",  "core::",	  "<core::",   "alloc::",     "<alloc::",
		"__",	 "_IO_",    "pthread_",	  "futex_",    "lll_",	      "runtime.",
		"sync.", "syscall", "time.Sleep", "internal/", "parking_lot",
	};
	if (function->code == CODE_KERNEL || function->code == CODE_LABEL ||
	    text_equal(function->name, "_start"))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
		if (text_starts_with(function->dso, libraries[i]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_starts_with(function->name, names[i]))
			return true;
	return false;
}

struct call stack_site(const struct function_table *table, uint32_t stack)
{
	const struct profile_stack *stacks = table->profile->stacks.items;
	size_t count;
	stack = stack_user_part(table, stack);
	for (uint32_t at = stack; at >= STACK_ROOTS; at = stacks[at].parent) {
		const struct call *calls = frame_calls(table, stacks[at].frame, &count);
		while (count--) {
			const struct function *function = &table->items[calls[count].function];
			if (!function_is_runtime(function))
				return calls[count];
		}
	}
	return *frame_calls(table, stacks[stack].frame, &count);
}
