/* The call tree, and what each kind of sample means: the rules of the reports, applied once. */
#include "analysis/query/dimension.h"
#include "output/html/page.h"
#include "output/waits/lock_lines.h"

/* In preorder. */
struct node {
	uint32_t climb; /* how many levels its parent lies above the node before it */
	uint32_t function;
	uint32_t inlined; /* 1 if it is never a call of its own */
};

/* A line of the function of `node`, and how many of its callers are worth naming. */
struct chain {
	uint32_t node, line, callers;
};

/* Sorted by their members, in this order. */
struct context {
	uint32_t node; /* where the stack ends; as in the table, a wait's ends outside the kernel */
	uint32_t kernel_offset; /* from `node` to where a wait ends within the kernel */
	uint32_t inlined_levels; /* from `node` up to the node that has the self cost */
	uint32_t line; /* that has the self cost */
	uint32_t site; /* the line where the program's own code comes nearest to it */
	uint32_t state, reason;
	uint32_t lock; /* a place in the page's locks, plus one; or 0 */
	uint32_t chain; /* of the lock's waiter that it is a part of */
	uint32_t labels[LABEL_KEY_COUNT]; /* texts */
	uint32_t group; /* not stored, and no part of what it is */
};

struct builder {
	struct page *page;
	const struct group_list *groups;
	/* Each group's stack; each as the table sees it; then the locks' waiters and holders. */
	struct group_list stacks;
	struct calltree tree;
	uint32_t *preorder;
	struct index_map waiters; /* their chains, by lock and node */
	struct index_map label_texts[LABEL_KEY_COUNT];
};

static void builder_deinit(struct builder *builder)
{
	vector_deinit(&builder->stacks);
	calltree_deinit(&builder->tree);
	free(builder->preorder);
	index_map_deinit(&builder->waiters);
	for (int key = 0; key < LABEL_KEY_COUNT; key++)
		index_map_deinit(&builder->label_texts[key]);
}

static uint32_t table_stack(const struct query *query, const struct group *group)
{
	return group->state == STATE_RUNNING ? group->stack :
					       stack_user_part(&query->functions, group->stack);
}

/* After the groups come the stacks that the locks list, so that their nodes are known too. */
static void build_tree(struct builder *builder)
{
	struct page *page = builder->page;
	struct group_list *stacks = &builder->stacks;
	vector_for_each(group, builder->groups)
		vector_push(stacks, { .stack = group->stack });
	vector_for_each(group, builder->groups)
		vector_push(stacks, { .stack = table_stack(page->query, group) });
	for (uint32_t i = 0; i < page->locks.count; i++) {
		vector_for_each(waiter, &page->locks.items[i].waiters)
			vector_push(stacks, { .stack = waiter->stack, .lock = i + 1 });
		vector_for_each(holder, &page->locks.items[i].holders)
			vector_push(stacks, { .stack = holder->stack });
	}
	calltree_init(&builder->tree, page->query, stacks->items, stacks->count, false);
}

/* For each node, whether it stands for a call that was not inlined. The caller frees them. */
static bool *find_called(const struct builder *builder)
{
	const struct query *query = builder->page->query;
	const struct profile_stack *stacks = query->profile->stacks.items;
	const struct call_node *nodes = builder->tree.items;
	bool *called = mem_alloc(builder->tree.count, sizeof(*called));
	AUTO(mem_free) bool *visited = mem_alloc(query->profile->stacks.count, sizeof(*visited));
	for (size_t i = 0; i < builder->stacks.count; i++) {
		uint32_t node = builder->tree.group_nodes[i], at = builder->stacks.items[i].stack;
		for (; at >= STACK_ROOTS && !visited[at]; at = stacks[at].parent) {
			visited[at] = true;
			size_t count;
			const struct call *calls =
				frame_calls(&query->functions, stacks[at].frame, &count);
			for (; count--; node = nodes[node].parent)
				called[node] |= !calls[count].inlined;
		}
		/* What is left stands for no frame: [truncated], or [unknown]. */
		for (; at < STACK_ROOTS && node; node = nodes[node].parent)
			called[node] = true;
	}
	return called;
}

static void add_tree(struct builder *builder)
{
	static const struct document_column columns[] = {
		{ DOCUMENT_COLUMN("climb", struct node, climb) },
		{ DOCUMENT_COLUMN("func", struct node, function) },
		{ DOCUMENT_COLUMN("inlined", struct node, inlined) },
		{ 0 },
	};
	const struct calltree *tree = &builder->tree;
	AUTO(mem_free) bool *called = find_called(builder);
	builder->preorder = mem_alloc(tree->count, sizeof(*builder->preorder));
	AUTO(vector_deinit) VECTOR(struct node) nodes = { 0 };
	vector_push(&nodes, { 0 });
	for (uint32_t before = 0, node; (node = calltree_next(tree, before)); before = node) {
		uint32_t climb = 0;
		for (; before != tree->items[node].parent; before = tree->items[before].parent)
			climb++;
		builder->preorder[node] = (uint32_t)nodes.count;
		uint32_t function =
			numbering_add(&builder->page->functions, tree->items[node].function);
		vector_push(&nodes, { climb, function, !called[node] });
	}
	DOCUMENT_ADD_VECTOR(&builder->page->part, "tree", &nodes, columns);
}

static uint32_t line_of(struct page *page, uint32_t frame, struct call call, uint64_t weight)
{
	size_t count;
	uint32_t holder = frame_calls(&page->query->functions, frame, &count)->function;
	return page_line_number(
		page, (struct page_line){ holder, call.function, call.file, call.line }, weight);
}

/* The waiters and holders of locks, as `hotwait locks` names them. Chain 0 is for no stack. */
static void add_chains(struct builder *builder)
{
	static const struct document_column columns[] = {
		{ DOCUMENT_COLUMN("node", struct chain, node) },
		{ DOCUMENT_COLUMN("line", struct chain, line) },
		{ DOCUMENT_COLUMN("callers", struct chain, callers) },
		{ 0 },
	};
	struct page *page = builder->page;
	AUTO(vector_deinit) VECTOR(struct chain) chains = { 0 };
	AUTO(index_map_deinit) struct index_map known = { 0 };
	AUTO(vector_deinit) struct call_list calls = { 0 };
	vector_push(&chains, { 0 });
	for (size_t i = 2 * builder->groups->count; i < builder->stacks.count; i++) {
		const struct group *listed = &builder->stacks.items[i];
		if (listed->stack == STACK_NOT_WALKED)
			continue;
		struct lock_chain part =
			lock_chain_of(&page->query->functions, listed->stack, &calls);
		uint32_t end = builder->tree.group_nodes[i], node = end;
		for (size_t level = part.leaf + 1; level < calls.count; level++)
			node = builder->tree.items[node].parent;
		struct chain chain = { builder->preorder[node],
				       line_of(page, part.site.frame, part.site, 0),
				       (uint32_t)(part.leaf - part.root) };
		uint32_t *number = index_map_insert(&known, key_pair(chain.node, chain.line), NULL);
		if (!*number) {
			*number = (uint32_t)chains.count;
			vector_push(&chains, chain);
		}
		*index_map_insert(&page->chains, listed->stack, NULL) = *number;
		if (listed->lock)
			*index_map_insert(&builder->waiters, key_pair(listed->lock, end), NULL) =
				*number;
	}
	DOCUMENT_ADD_VECTOR(&page->details, "chains", &chains, columns);
}

/* Numbers and addresses would make every sample a kind of its own. */
static bool is_listed(enum label_key key)
{
	return key != LABEL_FIELD && label_info(key)->shared &&
	       label_info(key)->type == LABEL_TYPE_TEXT;
}

/* 0 where the table has "[none]". */
static uint32_t label_text(struct builder *builder, const struct group *group, enum label_key key)
{
	bool added;
	uint64_t kind = key_pair(group->labels, group->lock) * REASON_COUNT + group->reason;
	uint32_t *id = index_map_insert(&builder->label_texts[key], kind, &added);
	if (!added)
		return *id;
	struct sort_key sort = { sort_kind_of_label(key) };
	AUTO(vector_deinit) struct buffer text = { 0 };
	dimension_of(sort.kind).append_text(
		&text, &(struct subject){ builder->page->query, &sort, group });
	if (!text_equal(buffer_text(&text), DIMENSION_NONE))
		*id = string_intern(&builder->page->texts, buffer_text(&text));
	return *id;
}

static void place_lock(const struct builder *builder, uint32_t index, struct context *context)
{
	const struct lock_list *locks = &builder->page->locks;
	const struct group *group = &builder->groups->items[index];
	const struct lock_contention *lock = lock_list_find(locks, group->lock, group->reason);
	if (!lock)
		return;
	context->lock = (uint32_t)(lock - locks->items) + 1;
	size_t cut = lock->kind == REASON_KERNEL_LOCK ? 0 : builder->groups->count;
	const uint32_t *chain = index_map_find(
		&builder->waiters, key_pair(context->lock, builder->tree.group_nodes[cut + index]));
	if (chain && group->state == STATE_BLOCKED)
		context->chain = *chain;
}

static struct context context_of(struct builder *builder, uint32_t index)
{
	struct page *page = builder->page;
	const struct function_table *functions = &page->query->functions;
	const struct group *group = &builder->groups->items[index];
	const uint32_t *ends = builder->tree.group_nodes;
	uint32_t frame = stack_self_frame(functions, group->stack, group->state != STATE_RUNNING);
	size_t count;
	const struct call *calls = frame_calls(functions, frame, &count);
	struct call site = stack_site(functions, group->stack);

	struct context context = {
		.node = builder->preorder[ends[builder->groups->count + index]],
		.inlined_levels = (uint32_t)count - 1,
		.line = line_of(page, frame, calls[count - 1], group->weight),
		.site = line_of(page, site.frame, site, group->weight),
		.state = group->state,
		.reason = group->reason,
		.group = index,
	};
	context.kernel_offset = builder->preorder[ends[index]] - context.node;
	place_lock(builder, index, &context);
	for (enum label_key key = 0; key < LABEL_KEY_COUNT; key++)
		if (is_listed(key))
			context.labels[key] = label_text(builder, group, key);
	return context;
}

static int compare_contexts(const void *left, const void *right)
{
	const struct context *a = left, *b = right;
	return COMPARE(a->node, b->node) ?: memcmp(a, b, offsetof(struct context, group));
}

static void store_contexts(struct page *page, const struct context *contexts, size_t count)
{
	static const struct document_column first[] = {
		{ DOCUMENT_COLUMN("node", struct context, node), .is_delta = true },
		{ DOCUMENT_COLUMN("kernelOffset", struct context, kernel_offset) },
		{ DOCUMENT_COLUMN("inlinedLevels", struct context, inlined_levels) },
		{ DOCUMENT_COLUMN("state", struct context, state) },
		{ DOCUMENT_COLUMN("reason", struct context, reason) },
		{ 0 },
	};
	static const struct document_column fixed[] = {
		{ DOCUMENT_COLUMN("line", struct context, line) },
		{ DOCUMENT_COLUMN("site", struct context, site) },
		{ DOCUMENT_COLUMN("lock", struct context, lock) },
		{ DOCUMENT_COLUMN("chain", struct context, chain) },
	};
	struct document_column columns[ARRAY_SIZE(fixed) + LABEL_KEY_COUNT + 1] = { 0 };
	memcpy(columns, fixed, sizeof(fixed));
	struct document_column *next = &columns[ARRAY_SIZE(fixed)];
	json_t *labels = json_put(page->part.description, "labels", json_array());
	for (enum label_key key = 0; key < LABEL_KEY_COUNT; key++) {
		if (!is_listed(key))
			continue;
		json_push(labels, json_text(label_info(key)->name));
		*next++ = (struct document_column){ label_info(key)->name,
						    offsetof(struct context, labels) +
							    key * sizeof(uint32_t),
						    sizeof(uint32_t) };
	}
	document_add_table(&page->part, "contexts", contexts, count, sizeof(*contexts), first);
	document_add_table(&page->details, "contexts", contexts, count, sizeof(*contexts), columns);
	page->context_count = count;
}

void page_add_contexts(struct page *page, const struct group_list *groups)
{
	AUTO(builder_deinit) struct builder builder = { page, groups };
	build_tree(&builder);
	add_tree(&builder);
	add_chains(&builder);

	AUTO(vector_deinit) VECTOR(struct context) contexts = { 0 };
	for (uint32_t i = 0; i < groups->count; i++)
		vector_push(&contexts, context_of(&builder, i));
	vector_sort(&contexts, compare_contexts);
	uint32_t distinct = 0;
	vector_for_each(context, &contexts) {
		const struct group *group = &groups->items[context->group];
		if (!distinct || compare_contexts(&contexts.items[distinct - 1], context))
			contexts.items[distinct++] = *context;
		struct context_key key = { group->stack, group->labels, group->lock,
					   (uint32_t)group->state << 8 | group->reason };
		*context_map_insert(&page->contexts, key, NULL) = distinct - 1;
	}
	store_contexts(page, contexts.items, distinct);
}
