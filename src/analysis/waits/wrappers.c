#include "analysis/waits/wrappers.h"

#include "analysis/query/totals.h"

#define DEPTH_MAX 12
#define SPLITS_MAX 3
/* Of all the waiting: what makes a function a wrapper, and what makes a branch worth splitting. */
#define WRAPPER_SHARE 0.5
#define SPLIT_SHARE 0.1
/* Of its callee's waiting: what makes a caller worth a row. */
#define CALLER_SHARE 0.04

struct wrapper_node {
	uint32_t parent, function;
	uint32_t notable_callers;
	uint64_t ns;
};

/* A lock's row has its holders to tell it by, and a wait for a child says all that there is. */
static bool may_be_split(const struct group *group)
{
	return group->state == STATE_BLOCKED && !wait_reason_is_lock(group->reason) &&
	       group->reason != REASON_CHILD && group->reason != REASON_JOIN;
}

/* The nodes of a stack, which are added if they are new. Returns how many it has. */
static size_t path_of(struct wrappers *wrappers, uint32_t stack, uint32_t path[DEPTH_MAX])
{
	stack_calls(wrappers->functions, stack, &wrappers->calls);
	size_t depth = 0;
	for (size_t i = wrappers->calls.count; i-- > 0 && depth < DEPTH_MAX;) {
		uint32_t id = wrappers->calls.items[i].function,
			 parent = depth ? path[depth - 1] : 0;
		const struct function *function = &wrappers->functions->items[id];
		if (!function->named || function->stripped || function_is_runtime(function) ||
		    wrappers->nodes.items[parent].function == id)
			continue;
		uint32_t *node = index_map_insert(&wrappers->children, key_pair(parent, id), NULL);
		if (!*node) {
			*node = (uint32_t)wrappers->nodes.count;
			vector_push(&wrappers->nodes, { parent, id });
		}
		path[depth++] = *node;
	}
	return depth;
}

static bool is_notable(const struct wrappers *wrappers, const struct wrapper_node *node)
{
	return share_of(node->ns, wrappers->nodes.items[node->parent].ns) >= CALLER_SHARE;
}

void wrappers_init(struct wrappers *wrappers, const struct function_table *functions,
		   const struct group_list *groups)
{
	*wrappers = (struct wrappers){ functions };
	vector_resize(&wrappers->nodes, 1);
	vector_for_each(group, groups) {
		/* Waits that were not seen may have been anywhere, so they count for nothing. */
		uint32_t frame = functions->profile->stacks.items[group->stack].frame;
		if (!may_be_split(group) || frame_function(functions, frame)->code == CODE_LABEL)
			continue;
		uint32_t path[DEPTH_MAX];
		wrappers->nodes.items[0].ns += group->weight;
		for (size_t i = path_of(wrappers, group->stack, path); i-- > 0;)
			wrappers->nodes.items[path[i]].ns += group->weight;
	}
	vector_for_each(node, &wrappers->nodes)
		wrappers->nodes.items[node->parent].notable_callers += is_notable(wrappers, node);
}

void wrappers_deinit(struct wrappers *wrappers)
{
	vector_deinit(&wrappers->nodes);
	index_map_deinit(&wrappers->children);
	vector_deinit(&wrappers->calls);
}

struct distinct_callers wrappers_find_callers(struct wrappers *wrappers, const struct group *group)
{
	struct distinct_callers callers = { 0 };
	uint32_t path[DEPTH_MAX];
	size_t depth = may_be_split(group) ? path_of(wrappers, group->stack, path) : 0, count = 0;
	const struct wrapper_node *nodes = wrappers->nodes.items;
	for (size_t i = 1; i < depth && count < SPLITS_MAX; i++) {
		const struct wrapper_node *callee = &nodes[path[i - 1]], *caller = &nodes[path[i]];
		if (share_of(callee->ns, nodes[0].ns) < (i == 1 ? WRAPPER_SHARE : SPLIT_SHARE) ||
		    !is_notable(wrappers, caller))
			break;
		if (callee->notable_callers < 2)
			continue;
		if (count >= DISTINCT_CALLERS)
			memmove(callers.functions, callers.functions + 1,
				(DISTINCT_CALLERS - 1) * sizeof(uint32_t));
		callers.functions[MIN(count, DISTINCT_CALLERS - 1)] = caller->function;
		count++;
	}
	return callers;
}
