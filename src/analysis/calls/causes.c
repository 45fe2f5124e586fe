/*
 * The samples within slow calls, less those within typical ones, make a tree of excess time. The
 * paths that the program also takes outside slow calls are its trunk, and each branch off that is
 * one cause.
 */
#include "analysis/calls/causes.h"

#include "analysis/calls/spans.h"
#include "analysis/query/dimension.h"
#include "analysis/waits/holders.h"
#include "analysis/waits/late_holders.h"

/* A path with this many samples outside slow calls is on the trunk. */
#define TRUNK_SAMPLES 3
/* Of a branch: its stack goes on into a function that has this much of it. */
#define DOMINANT_SHARE 0.8
/* Of the excess: a smaller cause is left out. */
#define LEAST_SHARE 0.01
#define SAMPLES_LEAST 5
#define PLACE_NAMES 4

/* What a thread was doing, apart from where. */
struct activity {
	uint32_t contrast, labels, lock;
	uint16_t state, reason;
};

/* Samples of one activity and stack. */
struct item_key {
	struct activity activity;
	uint32_t stack;
};

struct item {
	struct item_key key;
	double slow_ns, typical_ns; /* in all such calls */
	uint64_t samples; /* in the slow ones */
	struct id_list functions; /* root first */
	char *resource;
	struct lock_stacks holders;
};

struct lock_wait {
	struct sample sample; /* the part within a slow call */
	uint32_t item;
};

DEFINE_MAP(item_map, struct item_key, uint32_t);

struct analysis {
	const struct query *query;
	const struct contrast *contrasts;
	struct call_spans spans; /* a tag is twice the contrast's index, plus 1 for a slow call */
	VECTOR(struct item) items;
	struct item_map by_key;
	VECTOR(struct lock_wait) lock_waits;
	struct index_map usual_paths; /* samples outside slow calls, by path_extend() */
};

static void analysis_deinit(struct analysis *analysis)
{
	vector_for_each(item, &analysis->items) {
		vector_deinit(&item->functions);
		vector_deinit(&item->holders);
		free(item->resource);
	}
	vector_deinit(&analysis->items);
	item_map_deinit(&analysis->by_key);
	vector_deinit(&analysis->lock_waits);
	vector_deinit(&analysis->spans);
	index_map_deinit(&analysis->usual_paths);
}

static uint32_t item_of(struct analysis *analysis, uint32_t contrast, const struct sample *sample)
{
	bool blocked = sample->state == STATE_BLOCKED;
	struct item_key key = {
		{ contrast, blocked ? sample->labels : 0, blocked ? sample->lock : 0, sample->state,
		  sample->reason },
		stack_user_part(&analysis->query->functions, sample->stack),
	};
	bool added;
	uint32_t *index = item_map_insert(&analysis->by_key, key, &added);
	if (added) {
		*index = (uint32_t)analysis->items.count;
		vector_push(&analysis->items, { key });
	}
	return *index;
}

/* The page in which a uprobe steps over its instruction, or the kernel's work for a probe. */
static bool is_probes(const struct function *function)
{
	static const char *const names[] = { "[uprobes]", "uprobe_notify_resume", "asm_exc_int3",
					     "asm_exc_debug", "do_debug_exception" };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_equal(function->plain_name, names[i]))
			return true;
	return false;
}

static bool runs_in_probe(const struct function_table *functions, const struct sample *sample)
{
	if (sample->state != STATE_RUNNING)
		return false;
	AUTO(vector_deinit) struct call_list calls = { 0 };
	stack_calls(functions, sample->stack, &calls);
	vector_for_each(call, &calls)
		if (is_probes(&functions->items[call->function]))
			return true;
	return false;
}

static void add_sample(struct analysis *analysis, const struct call_span *span,
		       const struct sample *sample, struct late_holders *late)
{
	/* That time is ours, and was taken out of the call's. */
	if (analysis->contrasts[span->tag / 2].set->probe_cost_ns &&
	    runs_in_probe(&analysis->query->functions, sample))
		return;
	uint32_t index = item_of(analysis, span->tag / 2, sample);
	struct item *item = &analysis->items.items[index];
	double ns = span->count * call_span_weight(span, sample);
	if (span->tag % 2 == 0) {
		item->typical_ns += ns;
		return;
	}
	item->slow_ns += ns;
	item->samples++;
	if (sample->state != STATE_BLOCKED || !wait_reason_is_lock(sample->reason))
		return;
	struct sample part = *sample;
	part.holder = late_holders_find(late, sample);
	part.time_ns = MAX(sample->time_ns, span->start_ns);
	part.duration_ns = MIN(sample_end_ns(sample), span->end_ns) - part.time_ns;
	part.weight = whole_part(ns);
	if (part.holder)
		vector_push(&analysis->lock_waits, { part, index });
	else
		vector_push(&item->holders, { .unknown = true, .ns = part.weight });
}

static uint64_t path_extend(uint64_t path, uint32_t function)
{
	uint64_t pair[] = { path, function };
	return hash_bytes(pair, sizeof(pair));
}

static void add_usual_paths(struct analysis *analysis, const struct index_map *stacks)
{
	AUTO(vector_deinit) struct call_list calls = { 0 };
	map_for_each(index_map, stack, stacks) {
		stack_calls(&analysis->query->functions, (uint32_t)stack->key, &calls);
		uint64_t path = 0;
		vector_for_each(call, &calls) {
			path = path_extend(path, call->function);
			*index_map_insert(&analysis->usual_paths, path, NULL) += stack->value;
		}
	}
}

static void gather_items(struct analysis *analysis)
{
	const struct query *query = analysis->query;
	AUTO(late_holders_deinit) struct late_holders late = { query->profile };
	AUTO(index_map_deinit) struct index_map usual_stacks = { 0 };
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, query);
	for (const struct sample *sample; (sample = query_reader_next(&reader));) {
		if (sample->flags & SAMPLE_FILLER)
			continue;
		bool is_usual = true;
		for (const struct call_span *span = NULL;
		     (span = call_spans_next(&analysis->spans, sample, span));) {
			add_sample(analysis, span, sample, &late);
			is_usual &= span->tag % 2 == 0;
		}
		if (is_usual)
			++*index_map_insert(&usual_stacks,
					    stack_user_part(&query->functions, sample->stack),
					    NULL);
	}
	add_usual_paths(analysis, &usual_stacks);
}

static void add_holder(void *context, uint32_t site, uint32_t holder,
		       const struct thread_span *span, uint64_t ns, bool is_assumed)
{
	struct analysis *analysis = context;
	bool is_seen = span && !is_assumed;
	vector_push(
		&analysis->items.items[site].holders,
		{ is_seen ? span->stack : STACK_NOT_WALKED, is_seen ? span->reason : 0, .ns = ns });
}

static void gather_holders(struct analysis *analysis)
{
	AUTO(vector_deinit) struct time_ranges windows = { 0 };
	AUTO(vector_deinit) struct hold_edges edges = { 0 };
	profile_windows(analysis->query->profile, &windows);
	vector_for_each(window, &windows) {
		edges.count = 0;
		vector_for_each(wait, &analysis->lock_waits)
			hold_edges_add(&edges, *window, wait->item, wait->sample.holder,
				       &wait->sample);
		holders_visit(analysis->query, *window, &edges, add_holder, analysis);
	}
}

static void describe_item(const struct analysis *analysis, struct item *item)
{
	const struct query *query = analysis->query;
	const struct activity *activity = &item->key.activity;
	const struct call_set *set = analysis->contrasts[activity->contrast].set;
	AUTO(vector_deinit) struct call_list calls = { 0 };
	stack_calls(&query->functions, item->key.stack, &calls);
	bool is_within = !set->in_goroutines;
	vector_for_each(call, &calls) {
		if (!is_probes(&query->functions.items[call->function]))
			vector_push(&item->functions, call->function);
		is_within = is_within ||
			    function_answers_to(&query->functions.items[call->function], set->name);
	}
	if (!is_within)
		item->slow_ns = item->typical_ns = (double)(item->samples = 0);

	AUTO(vector_deinit) struct buffer resource = { 0 };
	struct group group = { .labels = activity->labels,
			       .lock = activity->lock,
			       .state = (uint8_t)activity->state,
			       .reason = (uint8_t)activity->reason };
	if (group.state == STATE_BLOCKED)
		group_label(query, &group, LABEL_RESOURCE, &resource);
	item->resource = buffer_take_text(&resource);
}

static int compare_activities(const struct item *a, const struct item *b)
{
	const struct activity *x = &a->key.activity, *y = &b->key.activity;
	return COMPARE(x->contrast, y->contrast)     ?:
		       COMPARE(x->state, y->state)   ?:
		       COMPARE(x->reason, y->reason) ?:
						       strcmp(a->resource, b->resource);
}

/* Puts each function's callees behind it, side by side. */
static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;
	int order = compare_activities(a, b);
	for (size_t i = 0; !order && i < MIN(a->functions.count, b->functions.count); i++)
		order = COMPARE(a->functions.items[i], b->functions.items[i]);
	return order ?: COMPARE(a->functions.count, b->functions.count);
}

/* The items of one activity whose stacks have the same first `depth` functions. */
struct branch {
	const struct item *first, *end;
	size_t depth;
	uint64_t path; /* a hash of those functions */
};

DEFINE_VECTOR(branches, struct branch);

/* The work on one contrast. */
struct tree {
	const struct analysis *analysis;
	struct explanation *out;
	double slow_scale, typical_scale; /* from an item's time to that in an average call */
};

static double branch_excess(const struct tree *tree, struct branch branch)
{
	double ns = 0;
	for (const struct item *item = branch.first; item < branch.end; item++)
		ns += item->slow_ns * tree->slow_scale - item->typical_ns * tree->typical_scale;
	return ns;
}

/* The items from `first` on that go on into the same function, or that end with the parent. */
static struct branch child_from(struct branch parent, const struct item *first)
{
	size_t depth = parent.depth;
	struct branch child = { first, first + 1, depth, parent.path };
	if (first->functions.count == depth) {
		while (child.end < parent.end && child.end->functions.count == depth)
			child.end++;
		return child;
	}
	uint32_t function = first->functions.items[depth];
	while (child.end < parent.end && child.end->functions.items[depth] == function)
		child.end++;
	return (struct branch){ first, child.end, depth + 1, path_extend(parent.path, function) };
}

static struct branch follow_dominant(const struct tree *tree, struct branch branch, double least_ns)
{
	for (const struct item *item = branch.first; item < branch.end;) {
		struct branch child = child_from(branch, item);
		item = child.end;
		if (child.depth > branch.depth && branch_excess(tree, child) >= least_ns) {
			branch = child;
			item = child.first;
		}
	}
	return branch;
}

static bool is_trunk(const struct tree *tree, uint64_t path)
{
	const uint32_t *samples = index_map_find(&tree->analysis->usual_paths, path);
	return samples && *samples >= TRUNK_SAMPLES;
}

static bool is_programs(const struct query *query, uint32_t index)
{
	const struct function *function = &query->functions.items[index];
	return !function_is_runtime(function) && !function->is_activity &&
	       !(query->profile->objects.items[function->object].flags & OBJECT_RUNTIME);
}

static void add_cause(struct tree *tree, struct branch branch, double excess_ns)
{
	const struct item *first = branch.first;
	struct call_cause cause = {
		.state = first->key.activity.state,
		.reason = first->key.activity.reason,
		.resource = *first->resource ? string_copy(first->resource) : NULL,
		.excess_ns = whole_part(excess_ns),
	};
	struct branch place = follow_dominant(tree, branch, DOMINANT_SHARE * excess_ns);
	uint64_t path = 0;
	for (size_t i = 0; i < place.depth; i++) {
		path = path_extend(path,
				   *vector_push(&cause.stack, place.first->functions.items[i]));
		cause.shared += is_trunk(tree, path);
		tree->out->is_runtimes &=
			!is_programs(tree->analysis->query, *vector_last(&cause.stack));
	}
	/* Those waits are all over the usual paths, of which this is only the common root. */
	if (cause.state == STATE_RUNNABLE && cause.shared == cause.stack.count)
		cause.stack.count = cause.shared = 0;
	AUTO(vector_deinit) struct lock_stacks holders = { 0 };
	for (const struct item *item = first; item < branch.end; item++) {
		cause.samples += item->samples;
		vector_for_each(holder, &item->holders)
			vector_push(&holders, *holder);
	}
	cause.holders = blame_find(&tree->analysis->query->functions, &holders, BLAME_HOLDERS);
	vector_push(&tree->out->causes, cause);
}

/* Each place of a wait is a cause of its own. Where a thread lost its CPU says little. */
static bool is_split(const struct tree *tree, struct branch branch)
{
	enum thread_state state = branch.first->key.activity.state;
	if (state != STATE_RUNNING)
		return state == STATE_BLOCKED;
	return !branch.depth || is_trunk(tree, branch.path);
}

static void add_causes(struct tree *tree, struct branch root)
{
	double least_ns = LEAST_SHARE * (double)tree->out->excess_ns;
	AUTO(vector_deinit) struct branches pending = { 0 };
	vector_push(&pending, root);
	while (pending.count) {
		struct branch branch = pending.items[--pending.count];
		double excess_ns = branch_excess(tree, branch);
		bool is_leaf = branch.end[-1].functions.count == branch.depth;
		if (is_leaf || !is_split(tree, branch)) {
			if (excess_ns > least_ns)
				add_cause(tree, branch, excess_ns);
			continue;
		}
		for (const struct item *item = branch.first; item < branch.end;)
			item = vector_push(&pending, child_from(branch, item))->end;
	}
}

static int compare_causes(const void *left, const void *right)
{
	const struct call_cause *a = left, *b = right;
	return COMPARE(b->excess_ns, a->excess_ns) ?: COMPARE(a->state, b->state);
}

/* Of the spans that have one tag. */
struct span_sum {
	double count, ns;
};

/* Samples stand for more time than the calls took where a few fell in them by luck. */
static double scale_of(struct span_sum calls, double sampled_ns)
{
	return calls.count > 0 ? MIN(calls.ns / MAX(sampled_ns, 1), 1) / calls.count : 0;
}

/* Slow calls also do less of some things. That is set against the causes, in proportion. */
static void fit_causes(struct explanation *explanation)
{
	double seen_ns = (double)(explanation->excess_ns - explanation->unknown_ns), sum_ns = 0;
	vector_for_each(cause, &explanation->causes)
		sum_ns += (double)cause->excess_ns;
	if (sum_ns <= seen_ns)
		return;
	vector_for_each(cause, &explanation->causes)
		cause->excess_ns = whole_part((double)cause->excess_ns / sum_ns * seen_ns);
}

static void explain(const struct analysis *analysis, struct branch all, struct span_sum typical,
		    struct span_sum slow, struct explanation *out)
{
	if (slow.count <= 0)
		return;
	struct tree tree = { analysis, out };
	double slow_ns = 0, typical_ns = 0, waited_ns = 0;
	uint64_t samples = 0;
	for (const struct item *item = all.first; item < all.end; item++) {
		bool runs = item->key.activity.state == STATE_RUNNING;
		slow_ns += item->slow_ns;
		waited_ns += runs ? 0 : item->slow_ns;
		samples += runs ? item->samples : 0;
		typical_ns += item->typical_ns;
	}
	tree.slow_scale = scale_of(slow, slow_ns);
	tree.typical_scale = scale_of(typical, typical_ns);
	double excess_ns = slow.ns / slow.count - typical.ns / MAX(typical.count, 1);
	out->count = slow.count;
	out->is_runtimes = true;
	out->excess_ns = whole_part(excess_ns);
	out->unknown_ns = MIN(whole_part(excess_ns - branch_excess(&tree, all)), out->excess_ns);
	out->too_few_samples = samples < SAMPLES_LEAST && waited_ns < excess_ns * slow.count / 2;

	if (out->unknown_ns == out->excess_ns)
		return;
	for (struct branch root = { all.first, all.first }; root.end < all.end;) {
		for (root.first = root.end;
		     root.end < all.end && !compare_activities(root.first, root.end);)
			root.end++;
		add_causes(&tree, root);
	}
	vector_sort(&out->causes, compare_causes);
	fit_causes(out);
}

void contrasts_explain(const struct query *everything, const struct contrast *contrasts,
		       size_t count)
{
	AUTO(analysis_deinit) struct analysis analysis = { everything, contrasts };
	for (uint32_t i = 0; i < count; i++) {
		vector_for_each(call, &contrasts[i].typical)
			call_spans_add(&analysis.spans, call, 2 * i);
		vector_for_each(call, &contrasts[i].slow)
			call_spans_add(&analysis.spans, call, 2 * i + 1);
	}
	if (!analysis.spans.count)
		return;
	call_spans_sort(&analysis.spans);
	AUTO(mem_free) struct span_sum *sums = mem_alloc(2 * count, sizeof(*sums));
	vector_for_each(span, &analysis.spans) {
		sums[span->tag].count += span->count;
		sums[span->tag].ns += span->count * (double)(span->end_ns - span->start_ns);
	}
	vector_reserve(&analysis.items, 1);
	gather_items(&analysis);
	gather_holders(&analysis);
	vector_for_each(item, &analysis.items)
		describe_item(&analysis, item);
	vector_sort(&analysis.items, compare_items);

	const struct item *item = analysis.items.items, *end = item + analysis.items.count;
	for (size_t i = 0; i < count; i++) {
		const struct item *first = item;
		while (item < end && item->key.activity.contrast == i)
			item++;
		explain(&analysis, (struct branch){ first, item }, sums[2 * i], sums[2 * i + 1],
			contrasts[i].out);
	}
}

void explanation_deinit(struct explanation *explanation)
{
	vector_for_each(cause, &explanation->causes) {
		vector_deinit(&cause->stack);
		free(cause->resource);
	}
	vector_deinit(&explanation->causes);
}

void call_cause_append_place(struct buffer *out, const struct function_table *functions,
			     const struct call_cause *cause)
{
	AUTO(vector_deinit) VECTOR(const char *) names = { 0 };
	for (size_t i = cause->stack.count; i-- > 0 && (i + 1 >= cause->shared || !names.count);) {
		const struct function *function = &functions->items[cause->stack.items[i]];
		if (!function_is_runtime(function))
			vector_push(&names, function->name);
	}
	if (!names.count && cause->stack.count)
		vector_push(&names, functions->items[*vector_last(&cause->stack)].name);
	/* Both ends say most: what ran, and where it left the usual path. */
	for (size_t i = 0; i < names.count; i++) {
		bool is_cut = names.count > PLACE_NAMES + 1 && i == PLACE_NAMES / 2;
		buffer_printf(out, "%s%s", i ? " <- " : "", is_cut ? "..." : names.items[i]);
		if (is_cut)
			i = names.count - PLACE_NAMES / 2 - 1;
	}
}

void call_cause_append_activity(struct buffer *out, const struct call_cause *cause)
{
	buffer_append_text(out, wait_reason_name(cause->reason));
	if (cause->resource)
		buffer_printf(out, " %s", cause->resource);
}
