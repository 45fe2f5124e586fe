/*
 * Stacks merged into a tree of displayed functions, from the outermost down.
 *
 * The trees that are derived from it (bottom-up, and the callers or callees of one function) can be
 * many times its size, so they are made one level at a time, as branches.
 */
#ifndef ANALYSIS_TABLES_CALLTREE_H
#define ANALYSIS_TABLES_CALLTREE_H

#include "analysis/query/query.h"

struct cost {
	uint64_t running; /* or the count, for an event that is no time */
	uint64_t waiting;
	uint64_t samples;
};

static inline uint64_t cost_weight(struct cost cost)
{
	return cost.running + cost.waiting;
}

static inline void cost_add(struct cost *sum, struct cost cost)
{
	sum->running += cost.running;
	sum->waiting += cost.waiting;
	sum->samples += cost.samples;
}

static inline struct cost group_cost(const struct group *group)
{
	bool running = group->state == STATE_RUNNING;
	return (struct cost){ running ? group->weight : 0, running ? 0 : group->weight,
			      group->samples };
}

/* Links are indexes of nodes, and 0 where there is none. A parent comes before its children. */
struct call_node {
	uint32_t function; /* for a thread, the string that is its name */
	uint32_t parent;
	uint32_t first_child, next_sibling; /* heaviest first, then by name */
	uint32_t next_alike; /* the next node of the same function */
	bool is_thread;
	bool recursive; /* an ancestor is the same function */
	struct cost self, total;
};

/* Node 0 is the root: it has no function, and its total is everything. Borrows the query. */
struct calltree {
	VECTOR_FIELDS(struct call_node);
	const struct query *query;
	uint32_t *first_alike; /* for each function */
	uint32_t *group_nodes; /* for each group that it was made from, the node where it ends */
};

/* With `by_comm`, the root's children are thread names, for groups gathered by `comm`. */
void calltree_init(struct calltree *tree, const struct query *query, const struct group *groups,
		   size_t count, bool by_comm);
void calltree_deinit(struct calltree *tree);

/* The name of a node's function or thread; "all" for the root. */
const char *calltree_name(const struct calltree *tree, uint32_t node);

/* The next node in preorder, or 0 after the last. */
static inline uint32_t calltree_next(const struct calltree *tree, uint32_t node)
{
	if (tree->items[node].first_child)
		return tree->items[node].first_child;
	while (node && !tree->items[node].next_sibling)
		node = tree->items[node].parent;
	return tree->items[node].next_sibling;
}

enum direction { TOWARD_CALLEES, TOWARD_CALLERS };

/* A node, and how much of its cost a branch is about. */
struct strand {
	uint32_t node;
	struct cost cost;
};

/* A node of a derived tree: the nodes of the call tree that are merged in it. */
struct branch {
	VECTOR_FIELDS(struct strand); /* vector_deinit() frees it */
	uint32_t function;
	struct cost cost;
};

DEFINE_VECTOR(branch_list, struct branch);
void branch_list_deinit(struct branch_list *list);

/* Adds a node with its total cost. */
void branch_add_node(struct branch *branch, const struct calltree *tree, uint32_t node);
/* Adds all that runs in or under a function, recursion counted once. */
void branch_add_function(struct branch *branch, const struct calltree *tree, uint32_t function);

/* The first level of the bottom-up tree: each function's self cost, to split TOWARD_CALLERS. */
void calltree_leaves(const struct calltree *tree, struct branch_list *out);
/*
 * The next level, heaviest first, without the branches that weigh less than `least`. Threads are no
 * part of it. `out` is overwritten.
 */
void branch_split(const struct branch *branch, const struct calltree *tree,
		  enum direction direction, uint64_t least, struct branch_list *out);

#endif
