/* What the browser is looking at, and what follows from it. */
#include "base/clock.h"
#include "output/browser/view.h"

/* How far back a live view reaches. */
#define LIVE_WINDOW_NS (10 * NS_PER_S)

const struct browser_view *const browser_views[SHOW_COUNT] = {
	&functions_view, &top_down_view,   &bottom_up_view, &flame_view,
	&locks_view,	 &threads_view,	   &summary_view,   &resources_view,
	&calls_view,	 &annotation_view, &help_view,
};

struct line *listing_add(struct listing *listing, struct line line)
{
	line.name = string_keep(&listing->texts, line.name);
	line.detail = string_keep(&listing->texts, line.detail);
	line.id = line.id ?: line_id(0, "", (uint32_t)listing->count);
	return vector_push(listing, line);
}

void listing_add_text(struct listing *listing, const char *text)
{
	while (*text) {
		size_t length = strcspn(text, "\n");
		AUTO(mem_free) char *name = string_copy_n(text, length);
		listing_add(listing, (struct line){ .name = name, .function = NO_FUNCTION });
		text += length + !!text[length];
	}
}

static void pane_empty(struct pane *pane)
{
	free(pane->listing.items);
	string_table_deinit(&pane->listing.texts);
	pane->listing = (struct listing){ 0 };
	pane->filled = false;
}

static void drop_answers(struct browser *browser)
{
	for (int i = 0; i < SHOW_COUNT; i++)
		pane_empty(&browser->panes[i]);
	calltree_deinit(&browser->tree);
	vector_deinit(&browser->groups);
	query_destroy(TAKE(browser->query));
}

void browser_clear(struct browser *browser)
{
	drop_answers(browser);
	for (int i = 0; i < SHOW_COUNT; i++)
		index_map_deinit(&browser->panes[i].folds);
	free(browser->zoom.name);
	free(browser->resource);
	free(browser->annotated.name);
	vector_deinit(&browser->flame_zoom);
	vector_deinit(&browser->search);
	free(browser->message);
}

static void keep_zoomed_groups(struct browser *browser)
{
	AUTO(mem_free) bool *under =
		stacks_under(&browser->query->functions, browser->zoom_function);
	struct group_list *groups = &browser->groups;
	size_t kept = 0;
	for (size_t i = 0; i < groups->count; i++)
		if (under[groups->items[i].stack])
			groups->items[kept++] = groups->items[i];
	groups->count = kept;
}

struct error *browser_reload(struct browser *browser)
{
	const struct profile *profile = browser->options->profile;
	struct query_filter filter = browser->filter;
	if (browser->one_thread)
		filter.tids = (struct id_list){ &browser->tid, 1 };
	if (browser->resource)
		filter.labels[LABEL_RESOURCE] = (struct text_list){ &browser->resource, 1 };
	if (browser->live && !browser->whole_time)
		filter.time.from_ns = elapsed_ns(LIVE_WINDOW_NS, profile->recording.end_ns);
	struct query *query;
	TRY(query_create(profile, &filter, &query));

	drop_answers(browser);
	browser->query = query;
	query_gather(query, (struct grouping){ .comm = true }, &browser->groups);
	browser->whole = (struct cost){ 0 };
	vector_for_each(group, &browser->groups)
		cost_add(&browser->whole, group_cost(group));
	browser->zoom_function = browser_find_function(browser, &browser->zoom);
	if (browser->zoom_function != NO_FUNCTION)
		keep_zoomed_groups(browser);
	return NULL;
}

void browser_refill(struct browser *browser)
{
	browser_pane(browser)->filled = false;
}

struct pane *browser_filled_pane(struct browser *browser)
{
	struct pane *pane = browser_pane(browser);
	if (pane->filled)
		return pane;
	pane_empty(pane);
	struct listing *listing = &pane->listing;
	listing->whole = browser->whole;
	listing->unit = browser->query->unit;
	browser_views[browser->shown]->fill(browser, listing);
	pane->filled = true;

	pane->selected = listing->start;
	for (size_t i = 0; pane->selected_id && i < listing->count; i++) {
		if (listing->items[i].id == pane->selected_id) {
			pane->selected = i;
			break;
		}
	}
	return pane;
}

void browser_select(struct browser *browser, size_t index)
{
	struct pane *pane = browser_pane(browser);
	if (!pane->listing.count)
		return;
	pane->selected = MIN(index, pane->listing.count - 1);
	pane->selected_id = pane->listing.items[pane->selected].id;
}

const struct calltree *browser_tree(struct browser *browser)
{
	if (!browser->tree.count)
		calltree_init(&browser->tree, browser->query, browser->groups.items,
			      browser->groups.count, false);
	return &browser->tree;
}

void browser_trunk(struct browser *browser, struct branch *out)
{
	*out = (struct branch){ 0 };
	if (browser->zoom_function == NO_FUNCTION)
		branch_add_node(out, browser_tree(browser), 0);
	else
		branch_add_function(out, browser_tree(browser), browser->zoom_function);
}

struct line browser_function_line(const struct browser *browser, uint64_t parent, uint32_t function)
{
	const struct function *shown = &browser->query->functions.items[function];
	const char *place = shown->called ? shown->dso : "inlined";
	return (struct line){
		.id = line_id(parent, shown->name, shown->object),
		.name = shown->name,
		.detail = shown->code == CODE_LABEL ? "" : place,
		.function = function,
		.look = shown->code == CODE_LABEL ? LOOK_DIM : LOOK_PLAIN,
	};
}

void browser_name_function(const struct browser *browser, uint32_t function,
			   struct function_name *out)
{
	free(TAKE(out->name));
	if (function == NO_FUNCTION)
		return;
	const struct function *named = &browser->query->functions.items[function];
	*out = (struct function_name){ string_copy(named->name), named->object };
}

uint32_t browser_find_function(const struct browser *browser, const struct function_name *name)
{
	const struct function_table *functions = &browser->query->functions;
	for (uint32_t i = 0; name->name && i < functions->count; i++)
		if (functions->items[i].object == name->object &&
		    text_equal(functions->items[i].name, name->name))
			return i;
	return NO_FUNCTION;
}

enum fold browser_fold(struct browser *browser, uint64_t id, bool open_at_first)
{
	const uint32_t *chosen = index_map_find(&browser_pane(browser)->folds, id);
	if (chosen)
		return *chosen;
	return open_at_first ? FOLD_OPEN : FOLD_CLOSED;
}

void browser_set_fold(struct browser *browser, uint64_t id, enum fold fold)
{
	*index_map_insert(&browser_pane(browser)->folds, id, NULL) = fold;
	browser_refill(browser);
}

bool browser_matches(struct browser *browser, const char *name)
{
	return browser->search.count && strcasestr(name, buffer_text(&browser->search));
}

void browser_say(struct browser *browser, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	free(browser->message);
	browser->message = string_vformat(format, args);
	va_end(args);
}

static void reload_or_say(struct browser *browser)
{
	AUTO(error_release) struct error *err = browser_reload(browser);
	if (err)
		browser_say(browser, "%s", err->message);
}

void browser_zoom(struct browser *browser, uint32_t function)
{
	browser_name_function(browser, function, &browser->zoom);
	browser->flame_zoom.count = 0;
	reload_or_say(browser);
}

void browser_choose_thread(struct browser *browser, const uint32_t *tid)
{
	browser->one_thread = tid;
	browser->tid = tid ? *tid : 0;
	reload_or_say(browser);
}

void browser_choose_resource(struct browser *browser, const char *resource)
{
	/* The query that is being replaced borrows it. */
	AUTO(mem_free) char *before = browser->resource;
	browser->resource = resource ? string_copy(resource) : NULL;
	if (resource && browser->filter.view != VIEW_WALL)
		browser->filter.view = VIEW_WAIT;
	reload_or_say(browser);
}
