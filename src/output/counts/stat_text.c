#include <inttypes.h>
#include <math.h>

#include "output/counts/stat.h"
#include "output/text/style.h"

#define NAME_WIDTH_MAX 40

/* Means of a few are worth their decimals. */
static struct short_text format_number(double value)
{
	struct short_text text = format_count((uint64_t)(value + 0.5));
	if (value < 100 && fabs(value - round(value)) >= 0.005)
		snprintf(text.text, sizeof(text.text), value < 10 ? "%.2f" : "%.1f", value);
	return text;
}

static struct short_text format_time(double ns)
{
	return isnan(ns) ? (struct short_text){ "-" } : format_duration((uint64_t)(ns + 0.5));
}

static struct short_text format_value(const struct stat_event *event,
				      const struct stat_count *count, double divisor)
{
	if (!stat_count_is_known(count) || divisor <= 0)
		return (struct short_text){ "-" };
	double value = count->runs.mean / divisor;
	return event->is_clock ? format_time(value) : format_number(value);
}

/* The caller frees it. */
static char *event_title(const struct stat_event *event)
{
	bool has_unit = event->unit && !event->is_clock;
	return string_format("%s%s%s%s", has_unit ? event->unit : "", has_unit ? " of " : "",
			     event->name, event->user_only ? ":u" : "");
}

static void append_remarks(struct buffer *out, const struct stat_event *event,
			   const struct stat_count *count)
{
	if (count->runs.count > 1)
		buffer_printf(out, "  ±%.2f%%", 100 * stat_spread(&count->runs));
	if (count->metric_unit && *count->metric_unit == '%')
		buffer_printf(out, "  %.2f%s", count->metric, count->metric_unit);
	else if (count->metric_unit && count->metric >= 100)
		buffer_printf(out, "  %s %s", format_number(count->metric).text,
			      count->metric_unit);
	else if (count->metric_unit && count->metric > 0)
		buffer_printf(out, "  %.2f %s", count->metric, count->metric_unit);
	if (count->share < 1)
		buffer_printf(out, "  (scaled from %.1f%% of the time)",
			      floor(1000 * count->share) / 10);
	if (event->from_rusage)
		buffer_append_text(out, "  (from the kernel's accounting)");
}

static void print_counts(FILE *stream, const struct stat_table *table, const struct stat_row *row,
			 const char *prefix)
{
	size_t width = 0;
	for (size_t i = 0; i < table->events.count; i++) {
		AUTO(mem_free) char *title = event_title(&table->events.items[i]);
		if (stat_count_is_known(&row->counts[i]))
			width = MAX(width, text_width(title));
	}
	for (size_t i = 0; i < table->events.count; i++) {
		const struct stat_event *event = &table->events.items[i];
		if (!stat_count_is_known(&row->counts[i]))
			continue;
		AUTO(mem_free) char *title = event_title(event);
		AUTO(vector_deinit) struct buffer remarks = { 0 };
		append_remarks(&remarks, event, &row->counts[i]);
		fprintf(stream, "%s%18s  ", prefix, format_value(event, &row->counts[i], 1).text);
		text_print_fitted(stream, title, width, remarks.count);
		fprintf(stream, "%s\n", buffer_text(&remarks));
	}
}

/* The events that have no count in `row`, gathered by reason. */
static void print_missing(FILE *stream, const struct stat_table *table, const struct stat_row *row)
{
	for (size_t i = 0; i < table->events.count; i++) {
		const char *reason = row->counts[i].reason;
		AUTO(vector_deinit) struct buffer names = { 0 };
		for (size_t other = 0; reason && other < table->events.count; other++) {
			if (!row->counts[other].reason ||
			    !text_equal(row->counts[other].reason, reason))
				continue;
			if (other < i)
				break;
			buffer_append_text(&names, names.count ? ", " : "");
			text_append_printable(&names, table->events.items[other].name);
		}
		if (names.count)
			fprintf(stream, "Not counted: %s\n  Why: %s\n", buffer_text(&names),
				reason);
	}
}

static void print_metrics(FILE *stream, const struct stat_metrics *metrics, const char *prefix)
{
	vector_for_each(metric, metrics) {
		if (metric->reason)
			fprintf(stream, "%s%18s  %s: %s\n", prefix, "unknown", metric->name,
				metric->reason);
		else
			fprintf(stream, "%s%18.2f  %s (%s)\n", prefix, metric->value, metric->name,
				metric->unit);
	}
}

static void print_runs(FILE *stream, const struct stat_result *result)
{
	fputs("\n# Table of individual measurements, in seconds, and how far from the mean:\n",
	      stream);
	vector_for_each(ns, &result->run_wall_ns)
		fprintf(stream, "%18.6f (%+.6f)\n", (double)*ns / 1e9,
			((double)*ns - result->wall_ns.mean) / 1e9);
}

/* Cells that line up: the first column to the left, and the others to the right. */
struct grid {
	struct text_list cells;
	size_t columns;
};

static void grid_add(struct grid *grid, const char *text)
{
	vector_push(&grid->cells, string_copy(text));
}

static void grid_print(FILE *stream, struct grid *grid)
{
	AUTO(mem_free) size_t *widths = mem_alloc(grid->columns, sizeof(*widths));
	for (size_t i = 0; i < grid->cells.count; i++)
		widths[i % grid->columns] =
			MAX(widths[i % grid->columns], text_width(grid->cells.items[i]));
	fputc('\n', stream);
	for (size_t i = 0; i < grid->cells.count; i++) {
		const char *cell = grid->cells.items[i];
		size_t column = i % grid->columns;
		fprintf(stream, "  %*s", column ? (int)(widths[column] - text_width(cell)) : 0, "");
		text_print_fitted(stream, cell,
				  column ? widths[column] : MIN(*widths, NAME_WIDTH_MAX), !column);
		if (column == grid->columns - 1)
			fputc('\n', stream);
	}
	text_list_deinit(&grid->cells);
}

static bool has_column(const struct stat_table *table, size_t event)
{
	vector_for_each(row, &table->rows) {
		if (stat_count_is_known(&row->counts[event]))
			return true;
	}
	return false;
}

/* Ends the row of titles. */
static void grid_add_titles(struct grid *grid, const struct stat_table *table)
{
	for (size_t i = 0; i < table->events.count; i++) {
		if (has_column(table, i))
			vector_push(&grid->cells, event_title(&table->events.items[i]));
	}
	grid->columns = grid->cells.count;
}

/* Returns whether any of them was scaled. */
static bool grid_add_counts(struct grid *grid, const struct stat_table *table,
			    const struct stat_row *row, double divisor)
{
	bool any_scaled = false;
	for (size_t i = 0; i < table->events.count; i++) {
		const struct stat_count *count = &row->counts[i];
		bool scaled = stat_count_is_known(count) && count->share < 1;
		if (has_column(table, i))
			vector_push(
				&grid->cells,
				string_format("%s%s", scaled ? "~" : "",
					      format_value(&table->events.items[i], count, divisor)
						      .text));
		any_scaled |= scaled;
	}
	return any_scaled;
}

static void print_scaling_key(FILE *stream, bool any_scaled)
{
	if (any_scaled)
		fputs("  ~ scaled up from part of the time or of the calls\n", stream);
}

char *stat_part_name(const struct stat_row *row)
{
	return row->name ? string_format("%s-%" PRIu32, row->name, row->id) :
			   string_format("CPU%" PRIu32, row->id);
}

static void print_parts(FILE *stream, const struct stat_result *result)
{
	const struct stat_table *table = &result->counters;
	struct grid grid = { 0 };
	grid_add(&grid, result->split == SPLIT_BY_CPU ? "CPU" : "THREAD");
	grid_add_titles(&grid, table);
	bool any_scaled = false;
	vector_for_each(row, &table->rows) {
		vector_push(&grid.cells, stat_part_name(row));
		any_scaled |= grid_add_counts(&grid, table, row, 1);
	}
	grid_print(stream, &grid);
	print_scaling_key(stream, any_scaled);
}

/* Regions and system calls begin with the same columns. */
static struct grid grid_of_calls(const char *title, const struct stat_table *table)
{
	struct grid grid = { 0 };
	grid_add(&grid, title);
	grid_add(&grid, "calls");
	grid_add(&grid, "time");
	grid_add(&grid, "each");
	grid_add_titles(&grid, table);
	return grid;
}

static void grid_add_calls(struct grid *grid, const struct stat_row *row)
{
	grid_add(grid, format_number(row->calls).text);
	grid_add(grid, format_time(row->time_ns).text);
	grid_add(grid, format_time(row->time_ns / row->calls).text);
}

static void print_regions(FILE *stream, const struct stat_table *table)
{
	struct grid grid = grid_of_calls("REGION", table);
	bool any_scaled = false;
	vector_for_each(row, &table->rows) {
		vector_push(&grid.cells, string_format("%*s%s", 2 * (int)row->depth, "",
						       row->name + row->leaf_at));
		grid_add_calls(&grid, row);
		any_scaled |= grid_add_counts(&grid, table, row, 1);
	}
	grid_print(stream, &grid);
	print_scaling_key(stream, any_scaled);
}

static void print_cost_key(FILE *stream, const struct stat_table *table)
{
	fputs("  Counts are per call. [measuring] is an empty call under the same probes.\n"
	      "  It has been subtracted from time",
	      stream);
	bool has_baseline = false;
	for (size_t i = 0; i < table->events.count; i++) {
		const struct stat_event *event = &table->events.items[i];
		if (has_column(table, i) && event->cost_subtracted) {
			fputs(", ", stream);
			text_print(stream, event->name);
		}
		has_baseline |= has_column(table, i) && !event->cost_subtracted;
	}
	fputs(has_baseline ? "; for the others it is a baseline.\n" : ".\n", stream);
}

static void print_syscalls(FILE *stream, const struct stat_table *table)
{
	struct grid grid = grid_of_calls("SYSTEM CALL", table);
	vector_for_each(row, &table->rows) {
		grid_add(&grid, row->name);
		grid_add_calls(&grid, row);
		grid_add_counts(&grid, table, row, row->calls);
	}
	grid_add(&grid, "[measuring]");
	grid_add(&grid, "");
	grid_add(&grid, "");
	grid_add(&grid, format_time(table->whole.time_ns).text);
	grid_add_counts(&grid, table, &table->whole, 1);
	grid_print(stream, &grid);
	print_cost_key(stream, table);
}

static void print_heading(FILE *stream, const struct stat_result *result)
{
	fputc('\n', stream);
	text_print(stream, result->subject);
	fprintf(stream, ": %s", format_time(result->wall_ns.mean).text);
	if (result->wall_ns.count > 1)
		fprintf(stream, " ±%.2f%%", 100 * stat_spread(&result->wall_ns));
	fputs(" elapsed", stream);
	if (result->user_ns.count)
		fprintf(stream, ", %s user, %s system", format_time(result->user_ns.mean).text,
			format_time(result->system_ns.mean).text);
	if (result->repeats > 1)
		fprintf(stream, "; means of %" PRIu64 " runs, ± their standard error",
			result->repeats);
	if (result->passes > 1)
		fprintf(stream, "; the events took turns over %u runs", result->passes);
	fputs("\n\n", stream);
}

static void print_advice(FILE *stream, const struct stat_table *table)
{
	bool user_only = false, scaled = false;
	for (size_t i = 0; i < table->events.count; i++) {
		const struct stat_count *count = &table->whole.counts[i];
		user_only |= stat_count_is_known(count) && table->events.items[i].user_only;
		scaled |= stat_count_is_known(count) && count->share < 1;
	}
	if (user_only)
		fputs(":u leaves the kernel's share out; that takes CAP_PERFMON, or "
		      "kernel.perf_event_paranoid=1.\n",
		      stream);
	if (scaled)
		fputs("There were more events than counters. --exact reruns the program instead.\n",
		      stream);
}

void stat_print(FILE *stream, const struct stat_result *result)
{
	print_heading(stream, result);
	print_counts(stream, &result->counters, &result->counters.whole, "");
	print_metrics(stream, &result->metrics, "");
	if (result->run_wall_ns.count)
		print_runs(stream, result);
	if (result->counters.rows.count)
		print_parts(stream, result);
	if (result->regions.rows.count)
		print_regions(stream, &result->regions);
	if (result->syscalls.events.count)
		print_syscalls(stream, &result->syscalls);

	fputc('\n', stream);
	print_missing(stream, &result->counters, &result->counters.whole);
	if (result->syscalls.events.count)
		print_missing(stream, &result->syscalls, &result->syscalls.whole);
	print_advice(stream, &result->counters);
}

void stat_print_interval(FILE *stream, const struct stat_result *interval)
{
	const struct stat_table *table = &interval->counters;
	AUTO(mem_free) char *time = string_format("%10.3f s", (double)interval->elapsed_ns / 1e9);
	if (!table->rows.count)
		print_counts(stream, table, &table->whole, time);
	vector_for_each(row, &table->rows) {
		AUTO(mem_free) char *name = stat_part_name(row);
		AUTO(vector_deinit) struct buffer prefix = { 0 };
		buffer_printf(&prefix, "%s  ", time);
		text_append_printable(&prefix, name);
		buffer_printf(&prefix, "%*s", 24 - (int)MIN(text_width(name), 24), "");
		print_counts(stream, table, row, buffer_text(&prefix));
	}
	print_metrics(stream, &interval->metrics, time);
}
