#include "run/stat/regions.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "run/stat/table.h"

#define DEFAULT_EVENTS "task-clock,page-faults,context-switches,cycles,instructions"

/* A thread opens all of its events or none, so each is tried here first, as the library will. */
static void offer(const char *name, bool may_take_counter, struct stat_table *table,
		  struct buffer *text)
{
	AUTO(event_list_deinit) struct event_list events = { 0 };
	if (table->events.count == REGION_EVENTS_MAX ||
	    text->count + strlen(name) + 2 > sizeof(((struct region_area *)0)->events) ||
	    error_discard(event_list_parse(&events, name)) || events.id_count != 1 ||
	    (!may_take_counter && plan_needs_counter(events.items)))
		return;

	vector_for_each(event, &events) {
		AUTO(fd_close) int fd = -1;
		event->attr.disabled = 1;
		/* Closing the last event of a tracepoint is slow, and reading its id took
		 * privilege. */
		AUTO(error_release) struct error *err =
			event_is_tracepoint(event) ? NULL :
						     event_attempt(event, EVENT_THIS_THREAD, &fd);
		bool has_stand_in =
			err && err->errnum == EACCES && event_is_context_switches(event);
		if ((err && !has_stand_in) ||
		    (event->happens_in_kernel && event->attr.exclude_kernel))
			return;
	}
	const struct event *event = events.items;
	stat_table_add_event(table, event)->user_only = event_is_user_only(event);
	buffer_printf(text, "%s%s", text->count ? "," : "", name);
}

struct error *regions_watch(const struct plan *plan, bool chosen, struct stat_table *table,
			    struct region_watch *watch)
{
	AUTO(text_list_deinit) struct text_list names = { 0 };
	if (!chosen)
		text_list_split(&names, DEFAULT_EVENTS, ",");
	for (size_t id = 0; chosen && id < plan->events.id_count; id++)
		vector_push(&names, string_copy(event_list_named(&plan->events, id)->name));

	AUTO(vector_deinit) struct buffer text = { 0 };
	vector_for_each(name, &names)
		offer(*name, plan->passes == 1, table, &text);
	return region_watch_init(watch, REGIONS_COUNTED, buffer_text(&text));
}

/* What is left after subtracting a cost can be a little below 0. */
static uint64_t at_least_zero(uint64_t sum)
{
	return (int64_t)sum < 0 ? 0 : sum;
}

static void fill_row(struct stat_row *row, size_t event_count, struct region_totals totals,
		     double runs)
{
	row->calls = (double)totals.calls / runs;
	row->time_ns = totals.calls ? (double)at_least_zero(totals.time_ns) / runs : NAN;
	for (size_t i = 0; i < event_count; i++) {
		struct stat_count *count = &row->counts[i];
		if (!totals.counted_calls) {
			count->reason = totals.calls ? "its threads could not open counters" :
						       "it never ended";
			continue;
		}
		double counted = (double)totals.counted_calls / (double)MAX(totals.calls, 1);
		totals.counters[i].value = at_least_zero(totals.counters[i].value);
		stat_count_add_reading(count, totals.counters[i], 1 / counted / runs);
		count->share *= counted;
	}
}

struct listed {
	uint32_t order, row, parent;
};

DEFINE_VECTOR(listing, struct listed);

static int compare_orders(const void *a, const void *b)
{
	return COMPARE(((const struct listed *)a)->order, ((const struct listed *)b)->order);
}

struct filling {
	const struct region_watch *watch;
	struct listing listing;
	double runs;
	struct stat_table *table;
};

/* Each row has one parent in the listing, so none is met twice on the way down from row 0. */
static void add_children(struct filling *filling, uint32_t parent, uint32_t depth, size_t leaf_at)
{
	vector_for_each(listed, &filling->listing) {
		if (listed->parent != parent || depth == REGION_DEPTH_MAX)
			continue;
		AUTO(vector_deinit) struct buffer path = { 0 };
		region_watch_path(filling->watch, listed->row, &path);
		struct stat_row *row = stat_table_add_row(filling->table, buffer_text(&path), 0);
		row->depth = depth;
		row->leaf_at = MIN(leaf_at, strlen(row->name));
		fill_row(row, filling->table->events.count,
			 filling->watch->area->totals[listed->row], filling->runs);
		add_children(filling, listed->row, depth + 1, path.count + 1);
	}
}

void regions_fill(const struct region_watch *watch, uint64_t runs, const struct notifier *notifier,
		  struct stat_table *table)
{
	if (!region_watch_is_used(watch))
		return;
	const struct region_area *area = watch->area;
	struct filling filling = { watch, .runs = (double)runs, .table = table };
	for (uint32_t row = 1; row < REGION_ROWS; row++) {
		struct listed listed = { area->rows[row].order, row, area->rows[row].parent };
		if (listed.order)
			vector_push(&filling.listing, listed);
	}
	vector_sort(&filling.listing, compare_orders);
	add_children(&filling, 0, 0, 0);
	vector_deinit(&filling.listing);
	stat_table_complete(table, 0);

	if (area->dropped)
		notify_warn(notifier,
			    "%" PRIu64 " regions were left out: there is room for about %d names, "
			    "%d deep",
			    area->dropped, REGION_ROWS, REGION_DEPTH_MAX);
	if (area->unmatched)
		notify_warn(notifier,
			    "%" PRIu64 " calls of hotwait_region_end() named no open region",
			    area->unmatched);
}
