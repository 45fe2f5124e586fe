/* The flat views: functions, threads and resources. */
#include <inttypes.h>

#include "analysis/query/totals.h"
#include "analysis/tables/table.h"
#include "output/browser/view.h"

static void fill_functions(struct browser *browser, struct listing *listing)
{
	static const struct sort_keys keys = { { { SORT_DSO }, { SORT_SYMBOL } }, 2 };
	AUTO(table_deinit) struct table table;
	table_init_from(&table, browser->query, &keys, &browser->groups);
	if (browser->by_total)
		table_sort_by_total(&table);
	listing->first_title = browser->by_total ? "Total" : "Self";
	listing->second_title = browser->by_total ? "Self" : "Total";
	listing->name_title = "Function";
	vector_for_each(row, &table) {
		struct line line = browser_function_line(browser, 0, row->function);
		line.has_figures = true;
		line.first = browser->by_total ? row->total : row->self;
		line.second = browser->by_total ? row->self : row->total;
		listing_add(listing, line);
	}
}

static bool take_function_key(struct browser *browser, const struct line *selected, int key)
{
	if (key == 's') {
		browser->by_total = !browser->by_total;
		browser_pane(browser)->selected_id = 0;
		browser_refill(browser);
	} else if (key == KEY_ENTER || key == KEY_RIGHT) {
		browser->shown = browser->tab = key == KEY_ENTER ? SHOW_BOTTOM_UP : SHOW_TOP_DOWN;
		browser_zoom(browser, selected->function);
	} else {
		return false;
	}
	return true;
}

const struct browser_view functions_view = {
	.title = "Functions",
	.hints = "Enter callers  a annotate  s sort",
	.fill = fill_functions,
	.take_key = take_function_key,
};

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;
	int order = COMPARE(cost_weight(b->first), cost_weight(a->first));
	return order ? order : COMPARE(a->subject, b->subject);
}

static void add_thread(struct listing *listing, const struct profile *profile, uint32_t index,
		       struct cost cost, const struct totals *totals)
{
	const struct profile_thread *thread = &profile->threads.items[index];
	const uint64_t *ns = totals->of_thread[index].ns;
	AUTO(vector_deinit) struct buffer detail = { 0 };
	if (totals->has_waits && states_sum(ns))
		for (int state = 0; state < STATE_COUNT; state++)
			buffer_printf(&detail, "%s%s %3.0f%%", state ? " " : "",
				      thread_state_name(state),
				      percent_of(ns[state], states_sum(ns)));
	AUTO(mem_free) char *name = string_format("%-7" PRIu32 " %s", thread->tid,
						  profile_string(profile, thread->name));
	listing_add(listing, (struct line){ .id = line_id(0, "", index),
					    .name = name,
					    .detail = buffer_text(&detail),
					    .first = cost,
					    .function = NO_FUNCTION,
					    .subject = thread->tid,
					    .has_figures = true });
}

/* Lists them all even while one is chosen, so that another can be. */
static void fill_threads(struct browser *browser, struct listing *listing)
{
	const struct profile *profile = browser->options->profile;
	struct query_filter filter = browser->query->filter;
	filter.tids = browser->filter.tids;
	AUTO(query_release) struct query *query = NULL;
	if (error_discard(query_create(profile, &filter, &query)))
		return;
	AUTO(vector_deinit) struct group_list groups;
	query_gather(query, (struct grouping){ .thread = true }, &groups);
	AUTO(totals_deinit) struct totals totals;
	totals_init(&totals, query, &groups);

	AUTO(mem_free) struct cost *costs = mem_alloc(profile->threads.count, sizeof(*costs));
	listing->whole = (struct cost){ 0 };
	vector_for_each(group, &groups) {
		cost_add(&costs[group->thread], group_cost(group));
		cost_add(&listing->whole, group_cost(group));
	}
	listing->first_title = "Share";
	listing->name_title = "TID     Thread";
	for (uint32_t i = 0; i < profile->threads.count; i++)
		if (totals.of_thread[i].seen)
			add_thread(listing, profile, i, costs[i], &totals);
	vector_sort(listing, compare_lines);
}

static bool take_thread_key(struct browser *browser, const struct line *selected, int key)
{
	if (key != KEY_ENTER)
		return false;
	browser->shown = browser->tab = SHOW_FUNCTIONS;
	browser_choose_thread(browser, &selected->subject);
	return true;
}

const struct browser_view threads_view = {
	.title = "Threads",
	.hints = "Enter shows only this thread",
	.fill = fill_threads,
	.take_key = take_thread_key,
};

static void add_resource(struct listing *listing, const struct table *table, const struct row *row)
{
	const char *name = table_text(table, row, 0), *reason = table_text(table, row, 1);
	uint64_t count = wait_count_total(row->waits);
	AUTO(mem_free) char *detail =
		string_format("%s, %s wait%s, longest %s", reason, format_count(count).text,
			      plural(count), format_duration(row->waits.longest_ns).text);
	bool is_named = !text_equal(name, DIMENSION_NONE) && !text_equal(name, DIMENSION_UNKNOWN);
	listing_add(listing, (struct line){ .id = line_id(line_id(0, name, 0), reason, 0),
					    .name = name,
					    .detail = detail,
					    .first = row->self,
					    .function = NO_FUNCTION,
					    .subject = is_named,
					    .look = is_named ? LOOK_PLAIN : LOOK_DIM,
					    .has_figures = true });
	cost_add(&listing->whole, row->self);
}

/* The waits, whichever view is chosen, and all resources even while one is. */
static void fill_resources(struct browser *browser, struct listing *listing)
{
	static const struct sort_keys keys = { { { SORT_RESOURCE }, { SORT_REASON } }, 2 };
	const struct profile *profile = browser->options->profile;
	struct query_filter filter = browser->query->filter;
	filter.view = VIEW_WAIT;
	filter.labels[LABEL_RESOURCE] = browser->filter.labels[LABEL_RESOURCE];
	AUTO(query_release) struct query *query = NULL;
	if (!(profile->recording.flags & RECORDING_WAITS) ||
	    error_discard(query_create(profile, &filter, &query))) {
		listing_add_text(listing, "Waits were not recorded.");
		return;
	}
	AUTO(table_deinit) struct table table;
	table_init(&table, query, &keys);
	listing->first_title = "Waited";
	listing->name_title = "Resource";
	listing->unit = UNIT_NS;
	listing->whole = (struct cost){ 0 };
	vector_for_each(row, &table)
		add_resource(listing, &table, row);
}

static bool take_resource_key(struct browser *browser, const struct line *selected, int key)
{
	if (key != KEY_ENTER || !selected->subject)
		return false;
	browser->shown = browser->tab = SHOW_TOP_DOWN;
	browser_choose_resource(browser, selected->name);
	return true;
}

const struct browser_view resources_view = {
	.title = "Resources",
	.hints = "Enter shows who waited on it",
	.fill = fill_resources,
	.take_key = take_resource_key,
};
