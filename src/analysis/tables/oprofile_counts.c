#include "analysis/tables/oprofile_counts.h"

#include "base/file.h"

struct counter {
	const struct query *query;
	const struct counts_options *options;
	struct counts *counts;
	uint32_t kernel; /* the function that stands for all of it, once one is seen */
	struct index_map images, functions, arcs; /* each to an index + 1 */
	struct index_map arcs_in_stack;
};

static void counter_deinit(struct counter *counter)
{
	index_map_deinit(&counter->images);
	index_map_deinit(&counter->functions);
	index_map_deinit(&counter->arcs);
	index_map_deinit(&counter->arcs_in_stack);
}

static uint32_t function_at(struct counter *counter, uint32_t stack)
{
	const struct function_table *functions = &counter->query->functions;
	const struct function *function =
		frame_function(functions, counter->query->profile->stacks.items[stack].frame);
	uint32_t index = (uint32_t)(function - functions->items);
	if (!counter->options->whole_kernel || function->code != CODE_KERNEL)
		return index;
	return counter->kernel = counter->kernel ?: index;
}

static void add_row(struct counts_rows *rows, struct index_map *indexes, uint32_t key,
		    uint32_t function, uint64_t samples)
{
	uint32_t *index = index_map_insert(indexes, key, NULL);
	if (!*index) {
		vector_push(rows, { function });
		*index = (uint32_t)rows->count;
	}
	rows->items[*index - 1].samples += samples;
}

/* Recursion passes along an arc many times, and counts once. */
static void add_arc(struct counter *counter, uint32_t caller, uint32_t callee, uint64_t samples)
{
	bool added;
	index_map_insert(&counter->arcs_in_stack, key_pair(caller, callee), &added);
	if (!added || (caller == callee && caller == counter->kernel))
		return;
	uint32_t *index = index_map_insert(&counter->arcs, key_pair(caller, callee), NULL);
	if (!*index) {
		vector_push(&counter->counts->arcs, { caller, callee });
		*index = (uint32_t)counter->counts->arcs.count;
	}
	counter->counts->arcs.items[*index - 1].samples += samples;
	add_row(&counter->counts->functions, &counter->functions, caller, caller, 0);
}

static bool is_wanted(const struct counter *counter, const struct group *group, const char *dso)
{
	/* The kernel cuts a process's name at 15 bytes. */
	const char *comm = profile_string(counter->query->profile, group->comm);
	vector_for_each(image, &counter->options->images) {
		const char *name = path_base_name(*image);
		if (text_equal(name, dso) || strncmp(name, comm, 15) == 0)
			return true;
	}
	return !counter->options->images.count;
}

static void add_group(struct counter *counter, const struct group *group)
{
	struct counts *counts = counter->counts;
	uint32_t callee = function_at(counter, group->stack);
	const struct function *leaf = &counter->query->functions.items[callee];
	if (!group->samples || !is_wanted(counter, group, leaf->dso))
		return;
	counts->samples += group->samples;
	add_row(&counts->images, &counter->images,
		counter->query->profile->objects.items[leaf->object].path, callee, group->samples);
	add_row(&counts->functions, &counter->functions, callee, callee, group->samples);

	const struct profile_stack *stacks = counter->query->profile->stacks.items;
	index_map_clear(&counter->arcs_in_stack);
	for (uint32_t at = stacks[group->stack].parent; at >= STACK_ROOTS; at = stacks[at].parent) {
		uint32_t caller = function_at(counter, at);
		add_arc(counter, caller, callee, group->samples);
		callee = caller;
	}
}

static int compare_rows(const void *left, const void *right)
{
	const struct counts_row *a = left, *b = right;
	return COMPARE(b->samples, a->samples) ?: COMPARE(a->function, b->function);
}

static int compare_arcs(const void *left, const void *right)
{
	const struct counts_arc *a = left, *b = right;
	return COMPARE(b->samples, a->samples) ?:
		       COMPARE(key_pair(a->caller, a->callee), key_pair(b->caller, b->callee));
}

void counts_init(struct counts *counts, const struct query *query,
		 const struct counts_options *options)
{
	*counts = (struct counts){ 0 };
	AUTO(counter_deinit) struct counter counter = { query, options, counts };
	AUTO(vector_deinit) struct group_list groups;
	query_gather(query, (struct grouping){ .comm = true }, &groups);
	vector_for_each(group, &groups)
		add_group(&counter, group);
	vector_sort(&counts->images, compare_rows);
	vector_sort(&counts->functions, compare_rows);
	vector_sort(&counts->arcs, compare_arcs);
}

void counts_deinit(struct counts *counts)
{
	vector_deinit(&counts->images);
	vector_deinit(&counts->functions);
	vector_deinit(&counts->arcs);
}
