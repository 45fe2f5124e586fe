#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "output/counts/stat.h"

struct sheet {
	FILE *stream;
	const struct stat_result *result;
	const char *separator;
};

/* Quoted as in RFC 4180, where it has to be. */
static void print_field(const struct sheet *sheet, const char *text, const char *after)
{
	AUTO(vector_deinit) struct buffer safe = { 0 };
	text_append_printable(&safe, text);
	const char *field = buffer_text(&safe);
	const char *quote = strstr(field, sheet->separator) || strchr(field, '"') ? "\"" : "";
	fputs(quote, sheet->stream);
	for (; *field; field++)
		fprintf(sheet->stream, "%c%s", *field, *field == '"' ? "\"" : "");
	fprintf(sheet->stream, "%s%s", quote, after);
}

static void print_line(const struct sheet *sheet, const char *label, const struct stat_event *event,
		       const struct stat_count *count)
{
	FILE *stream = sheet->stream;
	const char *next = sheet->separator;
	if (sheet->result->elapsed_ns)
		fprintf(stream, "%.9f%s", (double)sheet->result->elapsed_ns / 1e9, next);
	if (label)
		print_field(sheet, label, next);

	if (!stat_count_is_known(count))
		fprintf(stream, "%s%s", event->reason ? "<not supported>" : "<not counted>", next);
	else if (event->is_clock)
		fprintf(stream, "%.6f%s", count->runs.mean / 1e6, next);
	else
		fprintf(stream, "%.*f%s", event->unit ? 2 : 0, count->runs.mean, next);
	print_field(sheet, event->is_clock ? "msec" : event->unit ?: "", next);
	AUTO(mem_free) char *name =
		string_format("%s%s", event->name, event->user_only ? ":u" : "");
	print_field(sheet, name, next);
	if (sheet->result->repeats > 1)
		fprintf(stream, "%.2f%%%s", 100 * stat_spread(&count->runs), next);
	fprintf(stream, "%" PRIu64 "%s%.2f%s", count->running_ns, next, 100 * count->share, next);
	if (count->metric_unit)
		fprintf(stream, "%.3f", count->metric);
	fputs(next, stream);
	print_field(sheet, count->metric_unit ?: count->reason ?: "", "\n");
}

static void print_row(const struct sheet *sheet, const char *label, const struct stat_table *table,
		      const struct stat_row *row)
{
	for (size_t i = 0; i < table->events.count; i++)
		print_line(sheet, label, &table->events.items[i], &row->counts[i]);
}

static void print_figure(const struct sheet *sheet, const char *label, struct stat_event event,
			 double value)
{
	struct stat_count count = { .runs = { .count = !isnan(value), .mean = value }, .share = 1 };
	print_line(sheet, label, &event, &count);
}

static void print_calls(const struct sheet *sheet, const char *kind, const char *name,
			const struct stat_table *table, const struct stat_row *row)
{
	AUTO(mem_free) char *label = string_format("%s:%s", kind, name);
	print_figure(sheet, label, (struct stat_event){ "calls" }, row->calls);
	print_figure(sheet, label, (struct stat_event){ "time", .is_clock = true }, row->time_ns);
	print_row(sheet, label, table, row);
}

/* As in perf, a metric has the last two columns of a line that is otherwise empty. */
static void print_metric(const struct sheet *sheet, const struct stat_metric *metric)
{
	const struct stat_result *result = sheet->result;
	if (result->elapsed_ns)
		fprintf(sheet->stream, "%.9f%s", (double)result->elapsed_ns / 1e9,
			sheet->separator);
	for (int i = 0; i < 5 + (result->repeats > 1) + (result->counters.rows.count > 0); i++)
		fputs(sheet->separator, sheet->stream);
	if (!metric->reason)
		fprintf(sheet->stream, "%.3f", metric->value);
	fprintf(sheet->stream, "%s%s\n", sheet->separator, metric->name);
}

void stat_print_csv(FILE *stream, const struct stat_result *result, const char *separator)
{
	struct sheet sheet = { stream, result, separator };
	if (!result->counters.rows.count)
		print_row(&sheet, NULL, &result->counters, &result->counters.whole);
	vector_for_each(row, &result->counters.rows) {
		AUTO(mem_free) char *label = stat_part_name(row);
		print_row(&sheet, label, &result->counters, row);
	}
	vector_for_each(metric, &result->metrics)
		print_metric(&sheet, metric);
	vector_for_each(row, &result->regions.rows)
		print_calls(&sheet, "region", row->name, &result->regions, row);
	vector_for_each(row, &result->syscalls.rows)
		print_calls(&sheet, "syscall", row->name, &result->syscalls, row);
	if (result->syscalls.rows.count)
		print_calls(&sheet, "syscall", "[measuring]", &result->syscalls,
			    &result->syscalls.whole);
}
