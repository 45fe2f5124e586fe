/* A recording, and one of the outputs that are made of it. */
#include "analysis/compare/comparison.h"
#include "fuzz.h"
#include "output/calls/calls.h"
#include "output/export/export.h"
#include "output/json/report.h"
#include "output/text/opreport.h"
#include "output/text/report.h"
#include "output/text/script.h"
#include "output/text/summary.h"
#include "output/waits/locks.h"
#include "output/waits/path.h"
#include "profile/merge.h"

static const struct text_style style = { false, 100 };

static struct error *show_report(FILE *stream, const struct query *query, const char *sort,
				 const struct report_options *options)
{
	struct sort_keys keys;
	TRY(sort_keys_parse(sort, query->profile, &keys));
	AUTO(summary_release) struct summary *summary = NULL;
	TRY(summary_create(query->profile, &query->filter, &summary));
	summary_print(stream, summary, NULL, &style);
	AUTO(table_deinit) struct table table;
	table_init(&table, query, &keys);
	if (options->totals == TOTALS_FIRST)
		table_sort_by_total(&table);
	report_print(stream, &table, summary, options, &style);
	json_decref(report_json(&table, summary));
	return NULL;
}

static struct error *show_callers(FILE *stream, const struct query *query)
{
	return show_report(stream, query, SORT_DEFAULT, &(struct report_options){ 0 });
}

static struct error *show_callees(FILE *stream, const struct query *query)
{
	return show_report(stream, query, "pid,tid,cpu,event,reason,state,region,srcline,symbol",
			   &(struct report_options){ TOTALS_FIRST, { GRAPH_FRACTAL } });
}

static struct error *show_samples(FILE *stream, const struct query *query)
{
	script_print(stream, query, &(struct script_options){ 0 });
	opreport_print(stream, query,
		       &(struct opreport_options){ .callgraph = true, .debug_info = true });
	return NULL;
}

static struct error *show_locks(FILE *stream, const struct query *query)
{
	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	TRY(locks_find(query, &locks));
	locks_print(stream, query, &locks, false);
	return locks_print_json(stream, query, &locks);
}

static struct error *show_path(FILE *stream, const struct query *query)
{
	AUTO(vector_deinit) struct path path = { 0 };
	TRY(path_find(query, &path));
	path_print(stream, query, &path, false);
	return path_print_json(stream, query, &path);
}

static struct error *show_calls(FILE *stream, const struct query *query)
{
	AUTO(call_reports_deinit) struct call_reports reports = { 0 };
	TRY(calls_find(query, &reports));
	calls_print(stream, &reports, false);
	json_auto_t *list = calls_json(&reports);
	return json_print(stream, list);
}

static struct error *compare_with_itself(FILE *stream, const struct query *query)
{
	AUTO(comparison_deinit) struct comparison comparison = { 0 };
	return comparison_of_recordings((const struct query *[]){ query, query },
					(struct percentile){ 0 }, false, &comparison);
}

static struct error *join_with_itself(FILE *stream, const struct query *query)
{
	AUTO(fd_close) int fd = fuzz_file("", 0);
	AUTO(profile_writer_release) struct profile_writer *writer = profile_writer_create(fd);
	AUTO(merger_release) struct merger *merger = merger_create(writer);
	merger_add(merger, query->profile);
	merger_add(merger, query->profile);
	return profile_writer_flush(writer);
}

static struct error *(*const outputs[])(FILE *, const struct query *) = {
	show_callers, show_callees, show_samples,	 show_locks,
	show_path,    show_calls,   compare_with_itself, join_with_itself,
};

/* Each bit adds something that the recording has to the filter. */
static void narrow(const struct profile *profile, uint8_t bits, struct query_filter *filter)
{
	filter->no_inline = bits & 1;
	filter->all_events = bits & 2;
	if (bits & 4)
		filter->time = (struct time_range){ profile->recording.end_ns / 4,
						    profile->recording.end_ns / 2 };
	if (bits & 8)
		vector_push(&filter->tids, vector_last(&profile->threads)->tid);
	if (bits & 16)
		vector_push(&filter->dsos, string_copy(profile_string(
						   profile, vector_last(&profile->objects)->name)));
	if (bits & 32)
		vector_push(&filter->symbols,
			    string_copy(profile_string(profile,
						       vector_last(&profile->functions)->name)));
}

static struct error *show(int fd, size_t choice, uint8_t filter_bits)
{
	AUTO(profile_release) struct profile *profile = NULL;
	TRY(profile_open(fd, &profile));
	AUTO(query_filter_deinit) struct query_filter filter = { .view = choice % VIEW_COUNT };
	narrow(profile, filter_bits, &filter);
	AUTO(query_release) struct query *query = NULL;
	TRY(query_create(profile, &filter, &query));

	size_t format_count = 0;
	while (export_formats[format_count].name)
		format_count++;
	choice = choice / VIEW_COUNT % (ARRAY_SIZE(outputs) + format_count);
	AUTO(stream_close) FILE *stream = fopen("/dev/null", "we");
	if (choice < ARRAY_SIZE(outputs))
		return outputs[choice](stream, query);
	return export_formats[choice - ARRAY_SIZE(outputs)].write(
		query, &(struct export_options){ .no_source = true }, stream);
}

void fuzz_recording(const uint8_t *data, size_t size)
{
	AUTO(fd_close) int fd = fuzz_file(data, size);
	bool has_header = size > FUZZ_OUTPUT_OFFSET;
	error_discard(show(fd, has_header ? data[FUZZ_OUTPUT_OFFSET] : 0,
			   has_header ? data[FUZZ_FILTER_OFFSET] : 0));
}
