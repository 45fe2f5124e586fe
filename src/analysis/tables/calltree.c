#include "analysis/tables/calltree.h"

/* With fewer groups than one for so many stacks, a tree is likely to meet few of them. */
#define SPARSE_RATIO 256

struct builder {
	struct calltree *tree;
	struct index_map children; /* by parent and function; the parent has the first */
	struct index_map threads; /* by name */
	/* The nodes of the profile's stacks: an array where it would not be mostly empty. */
	uint32_t *dense_stacks;
	struct index_map stacks; /* by top node and stack */
	VECTOR(uint32_t) pending;
};

static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t function)
{
	struct calltree *tree = builder->tree;
	uint32_t *slot = &tree->items[parent].first_child;
	if (*slot && tree->items[*slot].function != function)
		slot = index_map_insert(&builder->children, key_pair(parent, function), NULL);
	if (*slot)
		return *slot;
	uint32_t node = *slot = (uint32_t)tree->count;
	vector_push(tree, { .function = function, .parent = parent });
	return node;
}

static uint32_t thread_node(struct builder *builder, uint32_t comm)
{
	bool added;
	uint32_t *node = index_map_insert(&builder->threads, comm, &added);
	if (added) {
		*node = (uint32_t)builder->tree->count;
		vector_push(builder->tree, { .function = comm, .is_thread = true });
	}
	return *node;
}

/* 0 if it has none yet. */
static uint32_t known_node(const struct builder *builder, uint32_t top, uint32_t stack)
{
	const uint32_t *node = builder->dense_stacks ?
				       &builder->dense_stacks[stack] :
				       index_map_find(&builder->stacks, key_pair(top, stack));
	return node ? *node : 0;
}

static void remember_node(struct builder *builder, uint32_t top, uint32_t stack, uint32_t node)
{
	if (builder->dense_stacks)
		builder->dense_stacks[stack] = node;
	else
		*index_map_insert(&builder->stacks, key_pair(top, stack), NULL) = node;
}

/* Visits only the frames that no earlier stack shared, so a deep common trunk costs nothing. */
static uint32_t stack_node(struct builder *builder, uint32_t top, uint32_t stack)
{
	const struct query *query = builder->tree->query;
	const struct profile_stack *stacks = query->profile->stacks.items;
	uint32_t known = 0, at = stack;
	for (; at >= STACK_ROOTS && !(known = known_node(builder, top, at)); at = stacks[at].parent)
		vector_push(&builder->pending, at);

	uint32_t node = known ?: top;
	if (!known && stack_end_is_truncated(at))
		node = child_of(builder, top, FUNCTION_TRUNCATED);
	if (stack < STACK_ROOTS)
		return child_of(builder, node, FUNCTION_UNKNOWN);
	while (builder->pending.count) {
		at = builder->pending.items[--builder->pending.count];
		size_t count;
		const struct call *calls = frame_calls(&query->functions, stacks[at].frame, &count);
		for (size_t i = 0; i < count; i++)
			node = child_of(builder, node, calls[i].function);
		if (builder->pending.count)
			remember_node(builder, top, at, node);
	}
	return node;
}

struct ranked {
	uint64_t weight;
	const char *name;
	uint32_t node;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	int order = strcmp(a->name, b->name);
	return order ? order : COMPARE(a->node, b->node);
}

static void link_children(struct calltree *tree)
{
	struct call_node *nodes = tree->items;
	vector_for_each(node, tree)
		node->first_child = 0;
	for (uint32_t i = (uint32_t)tree->count; i-- > 0;) {
		cost_add(&nodes[i].total, nodes[i].self);
		if (!i)
			break;
		struct call_node *parent = &nodes[nodes[i].parent];
		cost_add(&parent->total, nodes[i].total);
		nodes[i].next_sibling = parent->first_child;
		parent->first_child = i;
	}

	AUTO(vector_deinit) VECTOR(struct ranked) children = { 0 };
	vector_for_each(parent, tree) {
		if (!parent->first_child || !nodes[parent->first_child].next_sibling)
			continue;
		children.count = 0;
		for (uint32_t i = parent->first_child; i; i = nodes[i].next_sibling)
			vector_push(&children,
				    { cost_weight(nodes[i].total), calltree_name(tree, i), i });
		vector_sort(&children, compare_ranked);
		uint32_t *link = &parent->first_child;
		vector_for_each(child, &children) {
			*link = child->node;
			link = &nodes[child->node].next_sibling;
		}
		*link = 0;
	}
}

static void link_alike(struct calltree *tree)
{
	struct call_node *nodes = tree->items;
	size_t function_count = tree->query->functions.count;
	tree->first_alike = mem_alloc(function_count, sizeof(*tree->first_alike));
	AUTO(mem_free) uint32_t *open = mem_alloc(function_count, sizeof(*open));

	for (uint32_t at = nodes[0].first_child; at;) {
		struct call_node *node = &nodes[at];
		if (!node->is_thread) {
			node->recursive = open[node->function]++;
			node->next_alike = tree->first_alike[node->function];
			tree->first_alike[node->function] = at;
		}
		uint32_t next = node->first_child;
		for (; at && !next; at = nodes[at].parent) {
			if (!nodes[at].is_thread)
				open[nodes[at].function]--;
			next = nodes[at].next_sibling;
		}
		at = next;
	}
}

void calltree_init(struct calltree *tree, const struct query *query, const struct group *groups,
		   size_t count, bool by_comm)
{
	*tree = (struct calltree){ .query = query };
	vector_push(tree, { 0 });
	tree->group_nodes = mem_alloc(count, sizeof(*tree->group_nodes));
	struct builder builder = { .tree = tree };
	if (!by_comm && count > query->profile->stacks.count / SPARSE_RATIO)
		builder.dense_stacks = mem_alloc(query->profile->stacks.count, sizeof(uint32_t));
	for (size_t i = 0; i < count; i++) {
		uint32_t top = by_comm ? thread_node(&builder, groups[i].comm) : 0;
		uint32_t node = stack_node(&builder, top, groups[i].stack);
		cost_add(&tree->items[node].self, group_cost(&groups[i]));
		tree->group_nodes[i] = node;
	}
	index_map_deinit(&builder.children);
	index_map_deinit(&builder.threads);
	free(builder.dense_stacks);
	index_map_deinit(&builder.stacks);
	vector_deinit(&builder.pending);
	link_children(tree);
	link_alike(tree);
}

void calltree_deinit(struct calltree *tree)
{
	free(tree->items);
	free(tree->group_nodes);
	free(tree->first_alike);
	*tree = (struct calltree){ 0 };
}

const char *calltree_name(const struct calltree *tree, uint32_t node)
{
	if (!node)
		return "all";
	uint32_t function = tree->items[node].function;
	if (tree->items[node].is_thread)
		return profile_string(tree->query->profile, function);
	return tree->query->functions.items[function].name;
}

void branch_list_deinit(struct branch_list *list)
{
	vector_for_each(branch, list)
		vector_deinit(branch);
	vector_deinit(list);
}

static void branch_add(struct branch *branch, uint32_t node, struct cost cost)
{
	cost_add(&branch->cost, cost);
	if (branch->count && vector_last(branch)->node == node)
		cost_add(&vector_last(branch)->cost, cost);
	else
		vector_push(branch, { node, cost });
}

void branch_add_node(struct branch *branch, const struct calltree *tree, uint32_t node)
{
	branch->function = tree->items[node].is_thread ? 0 : tree->items[node].function;
	branch_add(branch, node, tree->items[node].total);
}

void branch_add_function(struct branch *branch, const struct calltree *tree, uint32_t function)
{
	branch->function = function;
	for (uint32_t at = tree->first_alike[function]; at; at = tree->items[at].next_alike)
		if (!tree->items[at].recursive)
			branch_add_node(branch, tree, at);
}

/* A level of a derived tree that is being filled. */
struct level {
	const struct calltree *tree;
	struct branch_list *branches;
	struct index_map by_function;
};

static void level_add(struct level *level, uint32_t node, struct cost cost)
{
	if (!node || level->tree->items[node].is_thread)
		return;
	uint32_t function = level->tree->items[node].function;
	bool added;
	uint32_t *index = index_map_insert(&level->by_function, function, &added);
	if (added) {
		*index = (uint32_t)level->branches->count;
		vector_push(level->branches, { .function = function });
	}
	branch_add(&level->branches->items[*index], node, cost);
}

static int compare_branches(const void *left, const void *right, void *functions)
{
	const struct branch *a = left, *b = right;
	const struct function *all = functions;
	return compare_ranked(
		&(struct ranked){ cost_weight(a->cost), all[a->function].name, a->function },
		&(struct ranked){ cost_weight(b->cost), all[b->function].name, b->function });
}

static void level_finish(struct level *level, uint64_t least)
{
	struct branch_list *list = level->branches;
	index_map_deinit(&level->by_function);
	if (list->count > 1)
		qsort_r(list->items, list->count, sizeof(*list->items), compare_branches,
			level->tree->query->functions.items);
	while (list->count && cost_weight(vector_last(list)->cost) < least)
		vector_deinit(&list->items[--list->count]);
}

void calltree_leaves(const struct calltree *tree, struct branch_list *out)
{
	*out = (struct branch_list){ 0 };
	struct level level = { tree, out };
	for (uint32_t i = 1; i < tree->count; i++)
		if (cost_weight(tree->items[i].self))
			level_add(&level, i, tree->items[i].self);
	level_finish(&level, 0);
}

void branch_split(const struct branch *branch, const struct calltree *tree,
		  enum direction direction, uint64_t least, struct branch_list *out)
{
	*out = (struct branch_list){ 0 };
	struct level level = { tree, out };
	vector_for_each(strand, branch) {
		const struct call_node *node = &tree->items[strand->node];
		if (direction == TOWARD_CALLERS)
			level_add(&level, node->parent, strand->cost);
		else
			for (uint32_t at = node->first_child; at; at = tree->items[at].next_sibling)
				level_add(&level, at, tree->items[at].total);
	}
	level_finish(&level, least);
}
