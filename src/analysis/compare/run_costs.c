#include "analysis/compare/run_costs.h"

#include "analysis/query/heap.h"

#define RUST_HASH_LENGTH 16

/* One recording, as it is being added. */
struct source {
	struct run_costs *costs;
	const struct query *query;
	uint32_t *matches; /* by the query's function: the matched one, plus one */
	uint32_t *nodes; /* by stack; 0 until it is known */
	struct index_map callers; /* into `caller_weights`, by function and caller */
	struct number_list caller_weights;
	struct id_list pending;
	uint32_t *sites; /* by stack: the matched function of stack_site(), plus one */
};

static void source_deinit(struct source *source)
{
	free(source->matches);
	free(source->nodes);
	index_map_deinit(&source->callers);
	vector_deinit(&source->caller_weights);
	vector_deinit(&source->pending);
	free(source->sites);
}

void run_costs_deinit(struct run_costs *costs)
{
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		vector_for_each(function, &costs->functions)
			vector_deinit(&function->self[side]);
		for (unsigned int state = 0; state < STATE_COUNT; state++)
			vector_deinit(&costs->states[state][side]);
		vector_deinit(&costs->stackless[side]);
	}
	vector_deinit(&costs->functions);
	vector_deinit(&costs->nodes);
	lasting_names_deinit(&costs->lasting);
	string_table_deinit(&costs->names);
	index_map_deinit(&costs->by_name);
	index_map_deinit(&costs->children);
}

static uint32_t function_named(struct run_costs *costs, const char *name, bool in_kernel)
{
	uint32_t id = string_intern(&costs->names, name);
	bool added;
	uint32_t *index = index_map_insert(&costs->by_name, key_pair(id, in_kernel), &added);
	if (added) {
		*index = (uint32_t)costs->functions.count;
		vector_push(&costs->functions, { string_text(&costs->names, id), in_kernel });
	}
	return *index;
}

/* The name without what a rebuild changes: a file's name, an offset, a hash. Caller frees. */
static char *matching_name(const struct run_costs *costs, const struct function *function)
{
	if ((!function->named || function->stripped) && function->dso[0] != '[') {
		if (function->code == CODE_USER)
			return string_copy("[program]");
		const char *version = strstr(function->dso, ".so.");
		size_t kept = version ? (size_t)(version - function->dso) + strlen(".so") :
					strlen(function->dso);
		return string_format("[%.*s]", (int)kept, function->dso);
	}

	char *name = lasting_name(&costs->lasting, function);
	size_t length = strlen(name), tail = strlen("::h") + RUST_HASH_LENGTH;
	if (length > tail && text_starts_with(name + length - tail, "::h") &&
	    strspn(name + length - RUST_HASH_LENGTH, "0123456789abcdef") == RUST_HASH_LENGTH)
		name[length - tail] = '\0';
	return name;
}

static uint32_t match(struct source *source, uint32_t index)
{
	if (!source->matches[index]) {
		const struct function *function = &source->query->functions.items[index];
		AUTO(mem_free) char *name = matching_name(source->costs, function);
		source->matches[index] =
			function_named(source->costs, name, function->code == CODE_KERNEL) + 1;
	}
	return source->matches[index] - 1;
}

static uint32_t match_frame(struct source *source, uint32_t frame)
{
	const struct function_table *functions = &source->query->functions;
	return match(source, (uint32_t)(frame_function(functions, frame) - functions->items));
}

static uint32_t child_of(struct run_costs *costs, uint32_t parent, uint32_t function)
{
	bool added;
	uint32_t *node = index_map_insert(&costs->children, key_pair(parent, function), &added);
	if (added) {
		*node = (uint32_t)costs->nodes.count;
		vector_push(&costs->nodes, { function, parent });
	}
	return *node;
}

static uint32_t match_stack(struct source *source, uint32_t stack)
{
	const struct profile_stack *stacks = source->query->profile->stacks.items;
	for (; stack >= STACK_ROOTS && !source->nodes[stack]; stack = stacks[stack].parent)
		vector_push(&source->pending, stack);
	uint32_t node = source->nodes[stack];
	if (stack < STACK_ROOTS && stack_end_is_truncated(stack))
		node = child_of(source->costs, 0, match(source, FUNCTION_TRUNCATED));
	while (source->pending.count) {
		stack = source->pending.items[--source->pending.count];
		node = child_of(source->costs, node, match_frame(source, stacks[stack].frame));
		source->nodes[stack] = node;
	}
	return node;
}

static void credit_caller(struct source *source, uint32_t index, uint32_t stack, double weight)
{
	if (!source->sites[stack]) {
		struct call site = stack_site(&source->query->functions, stack);
		source->sites[stack] = match_frame(source, site.frame) + 1;
	}
	uint32_t caller = source->sites[stack] - 1;
	bool added;
	uint32_t *slot = index_map_insert(&source->callers, key_pair(index, caller), &added);
	if (added) {
		*slot = (uint32_t)source->caller_weights.count;
		vector_push(&source->caller_weights, 0);
	}
	double sum = source->caller_weights.items[*slot] += weight;
	struct matched_function *functions = source->costs->functions.items;
	if (sum > functions[index].caller_weight) {
		functions[index].caller_weight = sum;
		functions[index].caller = caller == index ? NULL : functions[caller].name;
	}
}

static void sampled_add(struct sampled *sampled, const struct sample *sample)
{
	double weight = (double)sample->weight;
	sampled->sum += weight;
	/* Neither a filler nor a wait that stands only for itself was chosen by chance. */
	if (sample->flags & SAMPLE_HEAP)
		sampled->variance += heap_sample_variance(sample);
	else if (sample->weight > sample->duration_ns && !(sample->flags & SAMPLE_FILLER))
		sampled->variance += weight * (double)(sample->weight - sample->duration_ns);
}

static void add_to_run(struct number_list *runs, uint32_t run, double weight)
{
	if (run >= runs->count)
		vector_resize(runs, run + 1);
	runs->items[run] += weight;
}

static void add_sample(struct source *source, const struct sample *sample, enum side side,
		       uint32_t run)
{
	struct run_costs *costs = source->costs;
	const struct function_table *functions = &source->query->functions;
	bool waits = sample->state != STATE_RUNNING;
	double weight = (double)sample->weight;
	uint32_t index, node;
	if (sample->state == STATE_RUNNABLE) {
		index = function_named(costs, RUNNABLE_NAME, false);
		node = child_of(costs, 0, index);
	} else {
		index = match_frame(source, stack_self_frame(functions, sample->stack, waits));
		node = match_stack(source, sample->stack);
		credit_caller(source, index, sample->stack, weight);
	}

	struct matched_function *function = &costs->functions.items[index];
	add_to_run(&function->self[side], run, weight);
	sampled_add(&function->all, sample);
	function->waiting += waits ? weight : 0;
	sampled_add(&costs->nodes.items[node].self[side], sample);
	add_to_run(&costs->states[sample->state][side], run, weight);
	sampled_add(&costs->state_totals[sample->state], sample);
}

/* A run in which nothing was seen cost 0. */
static void fill_runs(struct run_costs *costs)
{
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		vector_for_each(function, &costs->functions)
			vector_resize(&function->self[side], costs->runs[side]);
		for (unsigned int state = 0; state < STATE_COUNT; state++)
			vector_resize(&costs->states[state][side], costs->runs[side]);
		vector_resize(&costs->stackless[side], costs->runs[side]);
	}
}

/* A filler has neither code nor region. A sample that is only "[kernel]" does have its region. */
static bool is_stackless(const struct query *query, const struct sample *sample)
{
	const struct profile_stack *stack = &query->profile->stacks.items[sample->stack];
	bool by_code = query->filter.symbols.count || query->filter.dsos.count;
	return sample->state == STATE_RUNNING &&
	       ((sample->flags & SAMPLE_FILLER) ||
		(by_code && stack->parent < STACK_ROOTS &&
		 frame_function(&query->functions, stack->frame)->code == CODE_LABEL));
}

/* Gives `by_run` the stackless time that `query` would have without its code and regions. */
static void sum_stackless(const struct query *query, double *by_run, size_t count)
{
	struct query_filter filter = query->filter;
	filter.symbols = filter.dsos = (struct text_list){ 0 };
	memset(filter.labels, 0, sizeof(filter.labels));
	AUTO(query_release) struct query *wider = NULL;
	if (error_discard(query_create(query->profile, &filter, &wider)))
		return;
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, wider);
	for (const struct sample *sample; (sample = query_reader_next(&reader));) {
		const struct profile_thread *thread =
			&query->profile->threads.items[sample->thread];
		if (thread->run < count && !(thread->flags & THREAD_IDLE) &&
		    is_stackless(query, sample))
			by_run[thread->run] += (double)sample->weight;
	}
}

void run_costs_add(struct run_costs *costs, const struct query *query, const uint8_t *sides,
		   size_t count)
{
	const struct profile *profile = query->profile;
	AUTO(source_deinit) struct source source = {
		.costs = costs,
		.query = query,
		.matches = mem_alloc(query->functions.count, sizeof(uint32_t)),
		.nodes = mem_alloc(profile->stacks.count, sizeof(uint32_t)),
		.sites = mem_alloc(profile->stacks.count, sizeof(uint32_t)),
	};
	costs->unit = query->unit;
	if (!costs->nodes.count)
		vector_push(&costs->nodes, { .function = function_named(costs, "all", false) });
	AUTO(mem_free) uint32_t *places = mem_alloc(count, sizeof(*places));
	for (size_t run = 0; run < count; run++)
		places[run] = (uint32_t)costs->runs[sides[run]]++;

	const struct query_filter *filter = &query->filter;
	bool selects =
		filter->symbols.count || filter->dsos.count || query_filter_tests_labels(filter);
	AUTO(mem_free) double *stackless = mem_alloc(count, sizeof(*stackless));
	if (selects)
		sum_stackless(query, stackless, count);

	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, query);
	for (const struct sample *sample; (sample = query_reader_next(&reader));) {
		const struct profile_thread *thread = &profile->threads.items[sample->thread];
		if (thread->run >= count || (thread->flags & THREAD_IDLE))
			continue;
		add_sample(&source, sample, sides[thread->run], places[thread->run]);
		if (selects && is_stackless(query, sample))
			stackless[thread->run] -= (double)sample->weight;
	}
	for (size_t run = 0; run < count; run++)
		add_to_run(&costs->stackless[sides[run]], places[run], stackless[run]);
	fill_runs(costs);
}
