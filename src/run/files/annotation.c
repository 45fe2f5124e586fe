#include "run/files/annotation.h"

static bool frame_shows(const struct function_table *functions, uint32_t frame, uint32_t function)
{
	size_t count;
	const struct call *calls = frame_calls(functions, frame, &count);
	for (size_t i = 0; i < count; i++)
		if (calls[i].function == function)
			return true;
	return false;
}

/* Where a group's cost lies: a running thread's leaf, or the program's call that waits. */
static uint32_t own_frame(const struct query *query, const struct group *group)
{
	if (group->state == STATE_RUNNING)
		return query->profile->stacks.items[group->stack].frame;
	return stack_site(&query->functions, group->stack).frame;
}

/* The frame in which a group counts for `function`, or 0. */
static uint32_t frame_in(const struct query *query, const struct group *group, uint32_t function)
{
	const struct profile_stack *stacks = query->profile->stacks.items;
	for (uint32_t at = group->stack; at >= STACK_ROOTS; at = stacks[at].parent) {
		if (frame_shows(&query->functions, stacks[at].frame, function))
			return stacks[at].frame;
		if (group->state == STATE_RUNNING)
			break;
	}
	return 0;
}

/* With FUNCTION_UNKNOWN, those of every function. */
static void gather_costs(const struct query *query, uint32_t function, struct frame_costs *costs)
{
	AUTO(vector_deinit) struct group_list groups;
	query_gather(query, (struct grouping){ 0 }, &groups);
	vector_for_each(group, &groups) {
		uint32_t frame =
			function ? frame_in(query, group, function) : own_frame(query, group);
		if (frame)
			vector_push(costs, { frame, { group->weight, group->samples } });
	}
}

/* Namespaces may be left out, and so may the place that ends a script's function: `fib a.js:1`. */
static bool name_matches(const char *name, const char *wanted)
{
	size_t length = strlen(wanted);
	if (!strncmp(name, wanted, length) && name[length] == ' ')
		return true;
	if (!text_ends_with(name, wanted))
		return false;
	size_t start = strlen(name) - length;
	return !start || name[start - 1] == ':' || name[start - 1] == '.';
}

static bool is_called(const struct function *function, const char *name)
{
	return text_equal(function->name, name) || text_equal(function->plain_name, name);
}

static bool may_be_called(const struct function *function, const char *name)
{
	return name_matches(function->plain_name, name) || name_matches(function->name, name) ||
	       function_answers_to(function, name);
}

static struct error *no_such_function(const struct query *query, const char *name)
{
	AUTO(text_list_deinit) struct text_list names = { 0 };
	vector_for_each(function, &query->functions)
		vector_push(&names, string_copy(function->name));
	const char *nearest = text_list_nearest(&names, name);
	struct error *err = error_create("no sample has a function called '%s'", name);
	return nearest ? error_advise(err, "did you mean '%s'?", nearest) :
			 error_advise(err, "hotwait report --stdio lists the functions");
}

/* Each function's own weight, with or without what it has as an inlined call. Caller frees. */
static uint64_t *weigh_functions(const struct query *query, bool inlined_too)
{
	AUTO(vector_deinit) struct frame_costs costs = { 0 };
	gather_costs(query, FUNCTION_UNKNOWN, &costs);
	uint64_t *weights = mem_alloc(query->functions.count, sizeof(*weights));
	vector_for_each(cost, &costs) {
		size_t count;
		const struct call *calls = frame_calls(&query->functions, cost->frame, &count);
		for (size_t i = 0; i < (inlined_too ? count : 1); i++)
			weights[calls[i].function] += cost->cost.weight;
	}
	return weights;
}

static int compare_weights(const void *left, const void *right, void *context)
{
	const uint64_t *weights = context;
	const uint32_t *a = left, *b = right;
	return COMPARE(weights[*b], weights[*a]) ?: COMPARE(*a, *b);
}

void annotation_choose_all(const struct query *query, double least_percent, struct id_list *out)
{
	AUTO(mem_free) uint64_t *weights = weigh_functions(query, false);
	uint64_t total = 0;
	for (size_t i = 0; i < query->functions.count; i++)
		total += weights[i];
	for (uint32_t i = 0; i < query->functions.count; i++) {
		const struct function *function = &query->functions.items[i];
		if (weights[i] && (double)weights[i] * 100 >= least_percent * (double)total &&
		    function->named && function->code < CODE_KERNEL)
			vector_push(out, i);
	}
	if (out->count)
		qsort_r(out->items, out->count, sizeof(*out->items), compare_weights, weights);
}

struct error *annotation_choose(const struct query *query, const char *name, uint32_t *out)
{
	const struct function_table *functions = &query->functions;
	AUTO(mem_free) uint64_t *weights = weigh_functions(query, name != NULL);
	/* Else `run` could not be asked for where `Task::run` costs more. */
	bool exact = false;
	vector_for_each(function, functions)
		exact |= name && function->named && is_called(function, name);

	uint32_t best = FUNCTION_UNKNOWN;
	for (uint32_t i = 0; i < functions->count; i++) {
		const struct function *function = &functions->items[i];
		bool fits = name ? is_called(function, name) ||
					    (!exact && may_be_called(function, name)) :
				   weights[i] && function->code != CODE_KERNEL;
		if (fits && function->named && function->code != CODE_LABEL &&
		    (!best || weights[i] > weights[best]))
			best = i;
	}
	if (!best)
		return name ? no_such_function(query, name) :
			      error_create("no sample lies in a named function of a program");
	*out = best;
	return NULL;
}

void annotate_function(const struct query *query, uint32_t function,
		       const struct annotate_options *options, struct annotation *out)
{
	AUTO(vector_deinit) struct frame_costs costs = { 0 };
	gather_costs(query, function, &costs);
	/* One that only calls others has no cost of its own, but can still be shown. */
	for (uint32_t frame = 1; !costs.count && frame < query->profile->frames.count; frame++)
		if (frame_shows(&query->functions, frame, function))
			vector_push(&costs, { frame });

	/* One function of a query may span several builds of its object: show the first's. */
	const struct profile_frame *frames = query->profile->frames.items;
	size_t kept = 0;
	vector_for_each(cost, &costs)
		if (frames[cost->frame].object == frames[costs.items[0].frame].object)
			costs.items[kept++] = *cost;
	costs.count = kept;

	annotation_init(out, query->profile, &costs, options, true);
	out->symbol = query->functions.items[function].name;
	out->dso = query->functions.items[function].dso;
}

void annotate_sources(const struct query *query, const struct annotate_options *options,
		      struct annotation *out)
{
	AUTO(vector_deinit) struct frame_costs costs = { 0 };
	gather_costs(query, FUNCTION_UNKNOWN, &costs);
	annotation_init(out, query->profile, &costs, options, false);
}
