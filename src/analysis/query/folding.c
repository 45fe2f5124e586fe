#include "analysis/query/folding.h"

#include "runtime/runtime.h"

enum verdict { VERDICT_NONE, VERDICT_SHOWN, VERDICT_FOLDED };

struct folder {
	const struct function_table *table;
	enum frame_choice choice;
	struct profile_stack *stacks;
	/* For each stack: */
	uint32_t *shown; /* itself, or the caller that it is folded into */
	const struct function **language; /* its innermost function of a language, or activity */
	/* For each function, as its runtime is slow to ask: */
	uint8_t *verdicts;
};

static const struct profile_object *object_of(const struct folder *folder,
					      const struct function *function)
{
	return &folder->table->profile->objects.items[function->object];
}

/* Whether it is how `runtime` executes its language. An activity has no runtime. */
static bool is_machinery(struct folder *folder, const struct function *function,
			 const struct runtime *runtime)
{
	const struct profile_object *object = object_of(folder, function);
	bool is_generated = object->kind == OBJECT_JIT;
	if (!is_generated && !(object->flags & OBJECT_RUNTIME))
		return false;
	if (!runtime || (is_generated && runtime->generates_code))
		return true;
	if (!runtime->folds)
		return !is_generated;
	uint8_t *verdict = &folder->verdicts[function - folder->table->items];
	if (!*verdict)
		*verdict = runtime->folds(function->plain_name, function->dso) ? VERDICT_FOLDED :
										 VERDICT_SHOWN;
	return *verdict == VERDICT_FOLDED;
}

/* The caller to show for a language's frame: not the code that only leads to it. */
static uint32_t skip_entry(struct folder *folder, uint32_t caller, const struct runtime *runtime)
{
	for (; caller >= STACK_ROOTS; caller = folder->stacks[caller].parent) {
		const struct function *function =
			frame_function(folder->table, folder->stacks[caller].frame);
		if (function->runtime || function->is_activity || function->code == CODE_LABEL)
			break;
		/* The C library may call back into the language, as qsort() does. */
		bool starts_thread = !folder->language[caller] && function_is_runtime(function);
		if (!starts_thread && object_of(folder, function)->kind != OBJECT_JIT &&
		    !is_machinery(folder, function, runtime))
			break;
	}
	return caller;
}

static bool is_folded(struct folder *folder, const struct function *function,
		      const struct function *above)
{
	if (folder->choice == FRAMES_NATIVE)
		return function->runtime;
	if (!above || function->runtime)
		return false;
	return function->is_activity ? function == above :
				       is_machinery(folder, function, above->runtime);
}

static void fold_stack(struct folder *folder, uint32_t index)
{
	struct profile_stack *stack = &folder->stacks[index];
	const struct function *function = frame_function(folder->table, stack->frame);
	const struct function *above = folder->language[stack->parent];
	uint32_t caller = folder->shown[stack->parent];
	folder->language[index] = function->runtime || function->is_activity ? function : above;
	if (is_folded(folder, function, above)) {
		folder->shown[index] = caller;
		*stack = folder->stacks[caller];
		return;
	}
	/* An activity is entered from the runtime's code, which is folded only under a language. */
	if (folder->choice == FRAMES_LANGUAGE && (function->runtime || function->is_activity))
		caller = skip_entry(folder, caller, function->runtime);
	folder->shown[index] = index;
	stack->parent = caller;
	stack->depth = folder->stacks[caller].depth + 1;
}

struct profile_stack *stacks_fold(const struct function_table *table, enum frame_choice choice)
{
	bool any = false;
	vector_for_each(function, table)
		any |= function->runtime || function->is_activity;
	if (!any || choice == FRAMES_ALL)
		return NULL;

	size_t count = table->profile->stacks.count;
	struct folder folder = {
		.table = table,
		.choice = choice,
		.stacks = mem_copy(table->profile->stacks.items, count * sizeof(*folder.stacks)),
		.shown = mem_alloc(count, sizeof(*folder.shown)),
		.language = mem_alloc(count, sizeof(const struct function *)),
		.verdicts = mem_alloc(table->count, sizeof(*folder.verdicts)),
	};
	for (uint32_t i = 0; i < count; i++) {
		if (i < STACK_ROOTS)
			folder.shown[i] = i;
		else
			fold_stack(&folder, i);
	}
	free(folder.shown);
	free(folder.language);
	free(folder.verdicts);
	return folder.stacks;
}
