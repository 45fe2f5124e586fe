/* The call trees: top-down and bottom-up. */
#include "output/browser/view.h"

/* No one reads further down than this; zooming to a function starts the count again. */
#define DEPTH_MAX 1000

struct outline {
	struct browser *browser;
	struct listing *listing;
	const struct calltree *tree;
	enum direction direction;
};

static bool goes_on(const struct outline *outline, const struct branch *branch)
{
	vector_for_each(strand, branch) {
		const struct call_node *node = &outline->tree->items[strand->node];
		if (outline->direction == TOWARD_CALLEES ? node->first_child : node->parent)
			return true;
	}
	return false;
}

/* Lines start open along the path that holds most of `lead`, which is 0 to keep them closed. */
static void add_branch(const struct outline *outline, const struct branch *branch,
		       struct line parent, uint64_t lead)
{
	struct line line = browser_function_line(outline->browser, parent.id, branch->function);
	line.depth = parent.depth + 1;
	line.has_figures = true;
	line.first = branch->cost;
	if (outline->direction == TOWARD_CALLEES)
		vector_for_each(strand, branch)
			cost_add(&line.second, outline->tree->items[strand->node].self);
	if (line.depth < DEPTH_MAX && goes_on(outline, branch))
		line.fold = browser_fold(outline->browser, line.id,
					 lead && cost_weight(branch->cost) > lead / 2);
	listing_add(outline->listing, line);
	if (line.fold != FOLD_OPEN)
		return;

	AUTO(branch_list_deinit) struct branch_list next;
	branch_split(branch, outline->tree, outline->direction, 0, &next);
	vector_for_each(each, &next)
		add_branch(outline, each, line, cost_weight(branch->cost));
}

static void fill_tree(struct browser *browser, struct listing *listing, enum direction direction)
{
	struct outline outline = { browser, listing, browser_tree(browser), direction };
	AUTO(vector_deinit) struct branch trunk;
	browser_trunk(browser, &trunk);
	struct line top = { .depth = -1 };
	if (browser->zoom_function != NO_FUNCTION) {
		add_branch(&outline, &trunk, top, cost_weight(trunk.cost));
		return;
	}
	AUTO(branch_list_deinit) struct branch_list first = { 0 };
	if (direction == TOWARD_CALLEES)
		branch_split(&trunk, outline.tree, direction, 0, &first);
	else
		calltree_leaves(outline.tree, &first);
	vector_for_each(branch, &first)
		add_branch(&outline, branch, top,
			   direction == TOWARD_CALLEES ? cost_weight(trunk.cost) : 0);
}

static void fill_top_down(struct browser *browser, struct listing *listing)
{
	listing->first_title = "Total";
	listing->second_title = "Self";
	listing->name_title = "Function, and what it calls";
	fill_tree(browser, listing, TOWARD_CALLEES);
}

static void fill_bottom_up(struct browser *browser, struct listing *listing)
{
	listing->first_title = browser->zoom_function == NO_FUNCTION ? "Self" : "Total";
	listing->name_title = "Function, and what calls it";
	fill_tree(browser, listing, TOWARD_CALLERS);
}

/* The functions from a node up to the trunk, innermost first. Returns whether it lies under it. */
static bool path_to(struct browser *browser, uint32_t node, struct id_list *path)
{
	const struct calltree *tree = browser_tree(browser);
	path->count = 0;
	for (; node; node = tree->items[node].parent) {
		vector_push(path, tree->items[node].function);
		if (*vector_last(path) == browser->zoom_function && !tree->items[node].recursive)
			return true;
	}
	return browser->zoom_function == NO_FUNCTION;
}

static uint64_t reveal_top_down(struct browser *browser)
{
	const struct calltree *tree = browser_tree(browser);
	const struct function_table *functions = &browser->query->functions;
	AUTO(vector_deinit) struct id_list path = { 0 };
	uint32_t best = 0;
	for (uint32_t function = 0; function < functions->count; function++) {
		if (!browser_matches(browser, functions->items[function].name))
			continue;
		for (uint32_t at = tree->first_alike[function]; at; at = tree->items[at].next_alike)
			if ((!best || cost_weight(tree->items[at].total) >
					      cost_weight(tree->items[best].total)) &&
			    path_to(browser, at, &path))
				best = at;
	}
	path_to(browser, best, &path);
	uint64_t id = 0;
	while (path.count) {
		if (id)
			browser_set_fold(browser, id, FOLD_OPEN);
		id = browser_function_line(browser, id, path.items[--path.count]).id;
	}
	return id;
}

const struct browser_view top_down_view = {
	.title = "Top-down",
	.hints = "Enter open  z zoom  a annotate",
	.fill = fill_top_down,
	.reveal = reveal_top_down,
};

const struct browser_view bottom_up_view = {
	.title = "Bottom-up",
	.hints = "Enter open  z zoom  a annotate",
	.fill = fill_bottom_up,
};
