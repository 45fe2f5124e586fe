#include "base/thread.h"
#include "cli/open_page.h"
#include "cli/perf/options.h"
#include "cli/perf/report.h"
#include "cli/source_options.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "output/browser/browser.h"
#include "output/json/report.h"
#include "output/text/report.h"
#include "output/text/summary.h"

struct arguments {
	struct reading_options reading;
	struct report_options report;
	struct perf_report perf;
	struct file_search search;
	const char *sort;
	bool has_graph;
	bool stdio, json, summary, open, with_arguments;
};

static struct error *parse_graph(const char *text, void *field)
{
	struct arguments *arguments = field;
	arguments->has_graph = true;
	return parse_graph_options(text ?: "", &arguments->report.graph);
}

static struct error *parse_children(const char *text, void *field)
{
	*(enum report_totals *)field = TOTALS_FIRST;
	return NULL;
}

static struct error *parse_no_children(const char *text, void *field)
{
	*(enum report_totals *)field = TOTALS_NONE;
	return NULL;
}

#define FIELD(member) offsetof(struct arguments, member)

static const struct cli_option form_options[] = {
	{ 0, "stdio", NULL, parse_flag, FIELD(stdio), "Print the table, even on a terminal" },
	{ 0, "json", NULL, parse_flag, FIELD(json), "Print the table, or the summary, as JSON" },
	{ 0, "summary", NULL, parse_flag, FIELD(summary), "Print the summary, as record does" },
	{ 0, "open", NULL, parse_flag, FIELD(open),
	  "Write the HTML page here, as RECORDING.html, and open it in a browser" },
	{ 0, "with-arguments", NULL, parse_flag, FIELD(with_arguments),
	  "In that page, give whole command lines, which may hold secrets" },
	{ 0 },
};

static const struct cli_option table_options[] = {
#define LABEL(key, name, type, shared, help) "|" name
	{ 's', "sort", "comm|command|pid|tid|cpu|dso|symbol|srcline|srcfile|event|reason|state"
#include "base/labels.def"
	  ,
	  parse_text, FIELD(sort),
#undef LABEL
	  "What makes a row: any of these or of a tracepoint's fields, parted by commas "
	  "(default " SORT_DEFAULT ")" },
	{ 'n', "show-nr-samples", NULL, parse_flag, FIELD(report.sample_counts),
	  "Add a column of sample counts" },
	{ 0, "children", NULL, parse_children, FIELD(report.totals),
	  "Order the rows by their totals, callees included" },
	{ 0, "no-children", NULL, parse_no_children, FIELD(report.totals), "Show no totals" },
	{ 'g', "call-graph", "[KIND[,MIN%][,caller|callee]]", parse_graph, 0,
	  "graph (shares of the whole; the default), fractal (of the parent), flat, folded or none; the "
	  "least share drawn (0.5); and which end comes first",
	  .takes_next_word = true },
	{ 0, "percent-limit", "PERCENT", parse_percent, FIELD(report.least_percent),
	  "Hide the rows below this share" },
	{ 0, "max-stack", "N", parse_positive, FIELD(reading.load.max_stack),
	  "Keep only the innermost N frames of each stack" },
	{ 0 },
};

static struct error *print_summary(const struct reading *reading, bool as_json,
				   const struct text_style *style)
{
	AUTO(summary_release) struct summary *summary = NULL;
	TRY(summary_create(reading->profile, &reading->query->filter, &summary));
	if (as_json) {
		json_auto_t *document = summary_json(summary);
		return json_print(stdout, document);
	}
	summary_print(stdout, summary, NULL, style);
	return NULL;
}

/* Idle CPUs would dwarf everything else, so they are shown only when asked for. */
static bool hides_idle(const struct reading *reading)
{
	const struct query_filter *filter = &reading->query->filter;
	vector_for_each(thread, &reading->profile->threads)
		if (thread->flags & THREAD_IDLE)
			return !filter->comms.count && !filter->pids.count && !filter->tids.count;
	return false;
}

static bool wants_browser(const struct arguments *arguments)
{
	const struct report_options *report = &arguments->report;
	return !arguments->stdio && !arguments->json && !arguments->summary && !arguments->open &&
	       !arguments->sort && !arguments->has_graph && !report->totals &&
	       !report->sample_counts && report->least_percent == 0 && screen_is_possible();
}

static struct error *browse(const struct arguments *arguments, int *status)
{
	struct browser_options options = { .annotate.search = arguments->search,
					   .colour = terminal_has_colour(stdout) };
	AUTO(private_folder_deinit) struct private_folder files = { 0 };
	AUTO(reading_close) struct reading reading = { 0 };
	TRY(reading_open_with_files(&arguments->reading, &reading, &files,
				    &options.annotate.search));
	struct query_filter filter = reading.query->filter;
	filter.no_idle = hides_idle(&reading);
	query_destroy(TAKE(reading.query));
	options.profile = reading.profile;
	options.filter = &filter;

	int signal;
	TRY(browser_run(&options, &signal));
	*status = signal ? 128 + signal : 0;
	return NULL;
}

/* The table needs a query of its own where it spans events, or sets idle time apart. */
static struct error *refine_query(const struct arguments *arguments, const struct sort_keys *keys,
				  struct reading *reading)
{
	struct query_filter filter = reading->query->filter;
	filter.all_events = sort_keys_have(keys, SORT_EVENT) && !filter.event;
	filter.no_idle = !arguments->json && hides_idle(reading);
	if (!filter.all_events && !filter.no_idle)
		return NULL;
	query_destroy(TAKE(reading->query));
	return query_create(reading->profile, &filter, &reading->query);
}

static void *make_table(void *context)
{
	struct table *table = context;
	struct sort_keys keys = table->keys;
	table_init(table, table->query, &keys);
	return NULL;
}

/* Each is a pass over all the samples, so they are made side by side. */
static struct error *make_table_and_summary(struct table *table, struct summary **summary)
{
	const struct query *query = table->query;
	pthread_t thread;
	bool started = thread_start(&thread, make_table, table);
	struct error *err = summary_create(
		query->profile, &(struct query_filter){ .event = query->filter.event }, summary);
	if (started)
		pthread_join(thread, NULL);
	else
		make_table(table);
	return err;
}

/* A script that reads the JSON counts on its keys. */
static const char *default_sort(const struct arguments *arguments)
{
	return arguments->reading.filter.view == VIEW_WAIT && !arguments->json ? SORT_DEFAULT
		       ",resource" :
										 SORT_DEFAULT;
}

static struct error *print_table(struct arguments *arguments, struct reading *reading,
				 const struct text_style *style)
{
	struct sort_keys keys;
	TRY(sort_keys_parse(arguments->sort ?: default_sort(arguments), reading->profile, &keys));
	TRY(refine_query(arguments, &keys, reading));
	AUTO(table_deinit) struct table table = { .query = reading->query, .keys = keys };
	AUTO(summary_release) struct summary *summary = NULL;
	TRY(make_table_and_summary(&table, &summary));
	if (arguments->report.totals == TOTALS_FIRST)
		table_sort_by_total(&table);
	if (arguments->json) {
		json_auto_t *document = report_json(&table, summary);
		return json_print(stdout, document);
	}
	if (!arguments->has_graph)
		arguments->report.graph = (struct graph_options){
			.kind = sort_keys_have(&keys, SORT_SYMBOL) ? GRAPH_ABSOLUTE : GRAPH_NONE,
			.least_percent = MAX(GRAPH_LEAST_PERCENT, arguments->report.least_percent),
		};
	report_print(stdout, &table, summary, &arguments->report, style);
	return NULL;
}

static bool sorts_by_source(const struct arguments *arguments)
{
	return arguments->sort && strstr(arguments->sort, "src");
}

static bool shows_lines(const struct arguments *arguments)
{
	return !arguments->reading.filter.no_inline || arguments->json || arguments->summary ||
	       arguments->open || sorts_by_source(arguments);
}

static struct error *run(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	TRY(reading_refuse_operands(operands));
	if (arguments->open && (arguments->json || arguments->summary))
		return error_usage("--open goes with neither --json nor --summary");
	TRY(perf_report_take_columns(&arguments->perf, &arguments->sort));
	bool is_table = !arguments->json && !arguments->summary && !arguments->open;
	bool as_perf = perf_report_is_wanted(&arguments->perf, &arguments->report);
	if (as_perf && !is_table)
		return error_usage(
			"perf's options for its text do not go with --json, --summary or --open");
	if (!as_perf && wants_browser(arguments))
		return browse(arguments, status);
	/* Debug information is the slowest part of reading a perf.data. */
	arguments->reading.load.no_lines = !shows_lines(arguments);
	as_perf |= is_table && (arguments->perf.mem_mode || command_runs_as_perf());
	arguments->reading.load.no_lines_in_chains = as_perf && !sorts_by_source(arguments);
	AUTO(reading_close) struct reading reading = { 0 };
	TRY(reading_open(&arguments->reading, &reading));
	struct text_style style = { terminal_has_colour(stdout), terminal_width(stdout) };
	if (arguments->open)
		return open_page(&reading, arguments->with_arguments);
	if (arguments->summary)
		return print_summary(&reading, arguments->json, &style);
	if (as_perf)
		return perf_report_print(&arguments->perf, &reading, arguments->sort,
					 &arguments->report, arguments->has_graph);
	return print_table(arguments, &reading, &style);
}

static void deinit(void *context)
{
	struct arguments *arguments = context;
	reading_options_deinit(&arguments->reading);
	perf_report_deinit(&arguments->perf);
	file_search_deinit(&arguments->search);
}

const struct cli_command report_command = {
	.name = "report",
	.synopsis = "[OPTIONS]",
	.summary = "Show a recording as tables and call graphs",
	.description =
		"On a terminal this opens the browser, where ? lists the keys. Elsewhere, or "
		"with any of the table's options, it prints the table.",
	.groups =
		(const struct cli_group[]){
			{ "Form", form_options },
			{ "The table", table_options },
			READING_GROUP(struct arguments, reading),
			{ NULL, perf_report_options, FIELD(perf) },
			{ NULL, perf_reading_options, FIELD(reading) },
			SOURCE_GROUP(struct arguments, search),
			{ 0 },
		},
	.examples =
		(const struct cli_example[]){
			{ "hotwait report --stdio -g none", "List the hottest functions." },
			{ "hotwait report --children",
			  "See what each function costs with its callees." },
			{ "hotwait report --view wait --sort reason,symbol",
			  "See why and where threads waited." },
			{ "hotwait report --sort srcline --symbol parse_row",
			  "Find the hot lines of one function." },
			{ 0 },
		},
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run,
};
