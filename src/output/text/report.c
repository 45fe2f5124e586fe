#include "output/text/report.h"

#include <ctype.h>

#include "analysis/query/heap.h"

/* Only so many rows get an interval; further down it would be wider than the share. */
#define MARGIN_ROWS 20
#define HOT_SHARE 0.05

struct report {
	FILE *stream;
	const struct table *table;
	const struct report_options *options;
	const struct text_style *style;
	struct cost *wholes; /* for each event, and then for the waits */
	size_t widths[SORT_KEYS_MAX];
	int weight_width;
	bool has_totals;
};

/* With the event as a key, each event is a whole of its own. Else all of them share the last. */
static struct cost *whole_of(const struct report *report, const struct group *group)
{
	const struct query *query = report->table->query;
	bool apart = query->filter.all_events && group->state == STATE_RUNNING;
	return &report->wholes[apart ? group->event : query->profile->events.count];
}

static enum weight_unit unit_of(const struct report *report, const struct group *group)
{
	return group->state == STATE_RUNNING ?
		       query_event_unit(report->table->query, group->event) :
		       UNIT_NS;
}

static struct cost ranked_cost(const struct report *report, const struct row *row)
{
	return report->options->totals == TOTALS_FIRST ? row->total : row->self;
}

static bool is_shown(const struct report *report, const struct row *row)
{
	struct cost cost = ranked_cost(report, row);
	struct cost whole = *whole_of(report, table_context(report->table, row));
	if (!cost_weight(cost) && !cost.samples && !report->table->query->filter.symbols.count)
		return false;
	return percent_of(cost_weight(cost), cost_weight(whole)) >= report->options->least_percent;
}

static struct short_text key_title(const struct sort_key *key)
{
	struct short_text title;
	snprintf(title.text, sizeof(title.text), "%.31s",
		 dimension_of(key->kind).title ?: key->name);
	if (key->kind != SORT_FIELD)
		title.text[0] = (char)toupper((unsigned char)title.text[0]);
	return title;
}

static void measure(struct report *report)
{
	const struct table *table = report->table;
	vector_for_each(group, &table->groups)
		cost_add(whole_of(report, group), group_cost(group));
	for (size_t key = 0; key < table->keys.count; key++)
		report->widths[key] = text_width(key_title(&table->keys.items[key]).text);
	report->weight_width = 7;
	vector_for_each(row, table) {
		if (!is_shown(report, row))
			continue;
		struct short_text weight =
			format_weight(cost_weight(ranked_cost(report, row)),
				      unit_of(report, table_context(table, row)), 0);
		report->weight_width = MAX(report->weight_width, (int)strlen(weight.text));
		for (size_t key = 0; key + 1 < table->keys.count; key++) {
			size_t width = text_width(table_text(table, row, key)) +
				       (table->keys.items[key].kind == SORT_SYMBOL ? 4 : 0);
			report->widths[key] = MAX(report->widths[key], MIN(width, 60));
		}
	}
}

static void print_description(const struct report *report, const struct summary *summary)
{
	static const char *const views[VIEW_COUNT] = { "running",
						       "blocked or waiting for a CPU",
						       "running and waiting",
						       "allocated",
						       "live at the peak",
						       "live at the end" };
	const struct query *query = report->table->query;
	const struct group_list *groups = &report->table->groups;
	FILE *stream = report->stream;
	if (query->profile->recording.command) {
		fputs("# ", stream);
		text_print(stream,
			   profile_string(query->profile, query->profile->recording.command));
		fputc('\n', stream);
	}
	fprintf(stream, "# %s sample%s", format_count(groups->samples).text,
		plural(groups->samples));
	if (query->filter.all_events) {
		fputs("; shares are of each row's own event", stream);
	} else {
		if (query->filter.view == VIEW_CPU) {
			fputs(" of ", stream);
			text_print(stream, query_event_name(query));
		}
		fprintf(stream, ": %s %s", format_weight(groups->weight, query->unit, 0).text,
			query->unit == UNIT_COUNT ? "events" : views[query->filter.view]);
	}
	fputc('\n', stream);
	events_print(stream, query->profile, "# ");
	if (summary && query->filter.no_idle && summary->idle.samples &&
	    query->filter.view != VIEW_WAIT && !query->heap)
		fprintf(stream, "# Left out: %s samples of idle CPUs (--comm swapper shows them)\n",
			format_count(summary->idle.samples).text);
	if (report->options->graph.kind == GRAPH_FRACTAL)
		fputs("# Shares in the call graphs are relative to the parent, not to the whole\n",
		      stream);
	if (summary)
		findings_print(stream, &summary->findings, "# ", report->style);
}

static void print_titles(const struct report *report)
{
	const struct table *table = report->table;
	FILE *stream = report->stream;
	bool by_total = report->options->totals == TOTALS_FIRST;
	fprintf(stream, "#\n# %s%8s      %*s", ink(report->style, INK_BOLD),
		by_total ? "Total" : "Self", report->weight_width + 1,
		table->query->unit == UNIT_COUNT || table->query->filter.all_events ?
			"Weight" :
			unit_info(table->query->unit)->title);
	if (report->has_totals)
		fprintf(stream, " %8s", by_total ? "Self" : "Total");
	if (table->query->filter.view == VIEW_WAIT)
		fprintf(stream, " %9s %8s", "Waits", "Longest");
	if (report->options->sample_counts)
		fprintf(stream, " %9s", "Samples");
	for (size_t key = 0; key < table->keys.count; key++) {
		fputs("  ", stream);
		text_print_fitted(stream, key_title(&table->keys.items[key]).text,
				  report->widths[key], key + 1 < table->keys.count);
	}
	fprintf(stream, "%s\n", ink(report->style, INK_PLAIN));
}

static void print_keys(const struct report *report, const struct row *row)
{
	const struct table *table = report->table;
	const struct function *function = &table->query->functions.items[row->function];
	AUTO(vector_deinit) struct buffer cell = { 0 };
	for (size_t key = 0; key < table->keys.count; key++) {
		bool is_symbol = table->keys.items[key].kind == SORT_SYMBOL;
		cell.count = 0;
		if (is_symbol)
			buffer_append_text(&cell, function->code == CODE_KERNEL ? "[k] " : "[.] ");
		buffer_append_text(&cell, table_text(table, row, key));
		if (is_symbol && !function->called)
			buffer_append_text(&cell, " (inlined)");
		size_t width = text_width(buffer_text(&cell));
		bool last = key + 1 == table->keys.count;
		fputs("  ", report->stream);
		text_print_fitted(report->stream, buffer_text(&cell),
				  MAX(width, report->widths[key]), !last);
	}
	fputc('\n', report->stream);
}

static void print_row(const struct report *report, const struct row *row, size_t rank)
{
	const struct query *query = report->table->query;
	const struct group *context = table_context(report->table, row);
	struct cost whole = *whole_of(report, context), cost = ranked_cost(report, row);
	double share = share_of(cost_weight(cost), cost_weight(whole));
	/* Waits differ in weight, and an event that was sampled every time leaves no doubt. */
	bool estimated = query->filter.view == VIEW_CPU && whole.running != whole.samples;
	uint64_t precision = estimated ? whole.samples : MAX(whole.samples, ENOUGH_SAMPLES);
	struct short_text margin = { "" };
	if (estimated && rank < MARGIN_ROWS && cost.samples)
		margin = format_margin(
			sampled_share_margin(share, whole.samples, &report->table->groups.quality));
	else if (query->heap && rank < MARGIN_ROWS && row->variance > 0 &&
		 cost_weight(cost) == cost_weight(row->self))
		margin = format_margin(
			heap_view_margin(query->heap, (double)cost_weight(cost), row->variance) /
			(double)cost_weight(whole));

	enum ink colour = cost.waiting > cost.running ? INK_WAIT : INK_HOT;
	fprintf(report->stream, "%s%10s%s %s%*s %*s",
		ink(report->style, share >= HOT_SHARE ? colour : INK_PLAIN),
		format_share(share, precision).text, ink(report->style, INK_PLAIN), margin.text,
		5 - (int)text_width(margin.text), "", report->weight_width,
		format_weight(cost_weight(cost), unit_of(report, context),
			      estimated ? cost.samples : 0)
			.text);
	if (report->has_totals) {
		struct cost other =
			report->options->totals == TOTALS_FIRST ? row->self : row->total;
		fprintf(report->stream, " %8s",
			format_share(share_of(cost_weight(other), cost_weight(whole)), precision)
				.text);
	}
	if (query->filter.view == VIEW_WAIT)
		fprintf(report->stream, " %9s %8s", format_count(wait_count_total(row->waits)).text,
			row->waits.longest_ns ? format_duration(row->waits.longest_ns).text : "");
	if (report->options->sample_counts)
		fprintf(report->stream, " %9llu", (unsigned long long)row->self.samples);
	print_keys(report, row);
}

/* Prints the rows whose shares are of this whole, and returns how many there were. */
static size_t print_rows(const struct report *report, struct graph_printer *graphs,
			 const struct cost *whole)
{
	const struct table *table = report->table;
	size_t rank = 0;
	vector_for_each(row, table) {
		if (whole_of(report, table_context(table, row)) != whole ||
		    !is_shown(report, row) || ferror(report->stream))
			continue;
		print_row(report, row, rank++);
		if (table->query->profile->recording.flags & RECORDING_STACKS)
			graph_print(graphs, row, *whole);
	}
	return rank;
}

void report_print(FILE *stream, const struct table *table, const struct summary *summary,
		  const struct report_options *options, const struct text_style *style)
{
	const struct profile *profile = table->query->profile;
	bool has_stacks = profile->recording.flags & RECORDING_STACKS;
	AUTO(mem_free) struct cost *wholes = mem_alloc(profile->events.count + 1, sizeof(*wholes));
	struct report report = {
		.stream = stream,
		.table = table,
		.options = options,
		.style = style,
		.wholes = wholes,
		.has_totals = has_stacks && options->totals != TOTALS_NONE,
	};
	measure(&report);
	print_description(&report, summary);
	print_titles(&report);

	AUTO(graph_printer_deinit) struct graph_printer graphs = {
		stream, table, options->graph, options->totals == TOTALS_FIRST
	};
	size_t shown = 0;
	for (size_t i = 0; i <= profile->events.count; i++)
		shown += print_rows(&report, &graphs, &wholes[i]);
	if (!shown)
		fputs(table->query->filter.view == VIEW_CPU &&
				      query_filter_tests_labels(&table->query->filter) ?
			      "# No samples match. For waits, add --view wait.\n" :
			      "# No samples match.\n",
		      stream);
}
