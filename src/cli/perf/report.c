#include "cli/perf/report.h"

#include <ctype.h>

#include "cli/perf/options.h"
#include "output/perf/header.h"

#define FIELD(name) offsetof(struct perf_report, name)
#define MEM_SORT "local_weight,mem,symbol,dso,daddr,snoop,tlb"
#define NO_BRANCH_NAMES "--sort branch groups by the latest branch; script -F brstack gives all"

static struct error *parse_separator(const char *text, void *field)
{
	if (!*text || strchr(text, '.'))
		return error_usage("give a separator without a full stop, such as -t ,");
	return parse_text(text_equal(text, "\\t") ? "\t" : text, field);
}

static struct error *parse_percentage(const char *text, void *field)
{
	return text_equal(text, "absolute") ?
		       NULL :
		       error_usage("with --dso and --symbol, shares are always absolute");
}

const struct cli_option perf_report_options[] = {
	{ 't', "field-separator", "TEXT", parse_separator, FIELD(table.separator) },
	{ 'F', "fields", "NAMES", parse_text, FIELD(fields) },
	{ 'q', "quiet", NULL, parse_flag, FIELD(table.quiet) },
	{ 'G', "inverted", NULL, parse_flag, FIELD(inverted) },
	{ 0, "no-call-graph", NULL, parse_flag, FIELD(no_graph) },
	{ 0, "hierarchy", NULL, parse_flag, FIELD(table.hierarchy) },
	{ 0, "group", NULL, parse_flag, FIELD(table.group) },
	{ 0, "no-group", NULL, parse_flag_off, FIELD(table.group) },
	{ 0, "header", NULL, parse_flag, FIELD(header) },
	{ 0, "header-only", NULL, parse_flag, FIELD(header_only) },
	{ 0, "show-total-period", NULL, parse_flag, FIELD(periods) },
	{ 0, "mem-mode", NULL, parse_flag, FIELD(mem_mode) },
	{ 0, "percentage", "KIND", parse_percentage },
	ACCEPTED('m', "modules", NULL),
	ACCEPTED(0, "tui", NULL),
	ACCEPTED(0, "type", "KINDS"), /* perf's mem report does nothing with it either */
	ACCEPTED(0, "skip-empty", NULL),
	ACCEPTED(0, "no-branch-stack", NULL),
	ACCEPTED(0, "stdio-color", "[WHEN]"),
	REFUSED('b', "branch-stack", NO_BRANCH_NAMES),
	REFUSED(0, "branch-history", NO_BRANCH_NAMES),
	REFUSED(0, "total-cycles", NO_BRANCH_NAMES),
	REFUSED('p', "parent", "--children --symbol NAME shows what runs under a function"),
	REFUSED('x', "exclude-other", "--children --symbol NAME shows what runs under a function"),
	REFUSED('T', "threads", "write --sort comm,tid"),
	REFUSED('U', "hide-unresolved", "--dso chooses the binaries"),
	REFUSED('w', "column-widths", "-t parts the columns for another program to lay out"),
	REFUSED(0, "symbol-filter", "write --symbol NAME"),
	REFUSED(0, "ignore-callees", "--max-stack shortens the stacks"),
	REFUSED(0, "show-cpu-utilization", "--sort dso parts the kernel's time from the rest"),
	REFUSED(0, "stats", "--summary counts the samples and the losses"),
	REFUSED(0, "tasks", "write --sort command,tid"),
	REFUSED(0, "mmaps", "write hotwait script --show-mmap-events"),
	REFUSED(0, "time-quantum", "choose a stretch with --time"),
	{ 0 },
};

static struct error *parse_graph_word(const char *word, struct graph_options *graph)
{
	/* The kinds, the orders and the values, each as in its enum; and then what is so anyway. */
	static const char *const words[] = { "graph",  "fractal", "flat",     "folded",
					     "none",   "caller",  "callee",   "percent",
					     "period", "count",	  "function", NULL };
	enum { FIRST_ORDER = GRAPH_NONE + 1, FIRST_VALUE = FIRST_ORDER + 2 };
	int index;
	TRY(parse_choice(word, words, &index));
	if (index < FIRST_ORDER)
		graph->kind = index;
	else if (index < FIRST_VALUE)
		graph->order = ORDER_CALLER + index - FIRST_ORDER;
	else if (index - FIRST_VALUE <= VALUE_COUNT)
		graph->value = index - FIRST_VALUE;
	return NULL;
}

struct error *parse_graph_options(const char *text, void *field)
{
	struct graph_options *graph = field;
	*graph = (struct graph_options){ .least_percent = GRAPH_LEAST_PERCENT };
	AUTO(text_list_deinit) struct text_list words = { 0 };
	text_list_split(&words, text, ",");
	int numbers = 0;
	vector_for_each(word, &words) {
		if (!isdigit((unsigned char)**word) && **word != '.')
			TRY(parse_graph_word(*word, graph));
		else if (numbers++)
			return error_usage("chains are limited by their share, and not by number");
		else
			TRY(parse_percent(*word, &graph->least_percent));
	}
	if (graph->value && graph->kind != GRAPH_FOLDED)
		return error_usage("count and period go with folded; the other graphs have shares");
	return NULL;
}

static bool has_column(const struct perf_report *perf, enum column_kind wanted)
{
	vector_for_each(kind, &perf->table.columns)
		if (*kind == wanted)
			return true;
	return false;
}

static const char *our_key(const char *word)
{
	static const char *const pairs[][2] = { { "sym", "symbol" },
						{ "weight", "local_weight" },
						{ "symbol_daddr", "daddr" } };
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (text_equal(word, pairs[i][0]))
			return pairs[i][1];
	return word;
}

static void add_columns(struct perf_report *perf, const char *text)
{
	static const char *const names[] = { COLUMN_NAMES };
	AUTO(text_list_deinit) struct text_list words = { 0 };
	text_list_split(&words, text, ", ");
	vector_for_each(word, &words) {
		enum column_kind kind = 0;
		while (kind < COLUMN_KEY && !text_equal(*word, names[kind]))
			kind++;
		AUTO(mem_free) char *key = string_format(",%s,", our_key(*word));
		AUTO(mem_free) char *keys = string_format(",%s", buffer_text(&perf->sort));
		if (kind == COLUMN_KEY ? strstr(keys, key) != NULL : has_column(perf, kind))
			continue;
		vector_push(&perf->table.columns, kind);
		if (kind == COLUMN_KEY)
			buffer_append_text(&perf->sort, key + 1);
	}
}

struct error *perf_report_take_columns(struct perf_report *perf, const char **sort)
{
	if (perf->fields && strchr("+-", *perf->fields))
		return error_usage("-F takes the whole list of columns, such as overhead,symbol");
	add_columns(perf, perf->fields ?: "");
	add_columns(perf, *sort ?: "");
	if (!perf->sort.count && (perf->mem_mode || perf->table.columns.count))
		add_columns(perf, perf->mem_mode ? MEM_SORT : SORT_DEFAULT);
	if (perf->sort.count)
		*sort = buffer_text(&perf->sort);
	return NULL;
}

bool perf_report_is_wanted(const struct perf_report *perf, const struct report_options *report)
{
	const struct perf_table_options *table = &perf->table;
	vector_for_each(kind, &table->columns)
		if (*kind != COLUMN_KEY)
			return true;
	return table->separator || table->quiet || table->hierarchy || table->group ||
	       perf->fields || perf->header || perf->header_only || perf->inverted ||
	       perf->no_graph || perf->periods || report->graph.kind == GRAPH_FOLDED;
}

static void put_first(struct perf_report *perf, enum column_kind kind)
{
	typeof(perf->table.columns) *columns = &perf->table.columns;
	if (has_column(perf, kind))
		return;
	vector_push(columns, kind);
	memmove(columns->items + 1, columns->items, (columns->count - 1) * sizeof(kind));
	columns->items[0] = kind;
}

/* perf shows totals unless told not to. */
static void complete_table(struct perf_report *perf, const struct profile *profile,
			   const struct report_options *report)
{
	struct perf_table_options *table = &perf->table;
	table->children = (profile->recording.flags & RECORDING_STACKS) &&
			  report->totals != TOTALS_NONE && !table->hierarchy && !perf->mem_mode;
	table->by_weight = perf->mem_mode;
	table->least_percent = report->least_percent;
	bool has_shares = perf->fields || has_column(perf, COLUMN_OVERHEAD);
	if (perf->periods)
		put_first(perf, COLUMN_PERIOD);
	if (report->sample_counts || perf->mem_mode)
		put_first(perf, COLUMN_SAMPLES);
	if (!has_shares)
		put_first(perf, COLUMN_OVERHEAD);
	if (table->children && !perf->fields)
		put_first(perf, COLUMN_CHILDREN);
	if (perf->inverted)
		table->graph.order = ORDER_CALLER;
	if (perf->no_graph || perf->mem_mode)
		table->graph.kind = GRAPH_NONE;
}

static bool has_data_addresses(const struct profile *profile)
{
	vector_for_each(label, &profile->labels)
		if (label->key == LABEL_DADDR)
			return true;
	return false;
}

struct error *perf_report_print(struct perf_report *perf, struct reading *reading, const char *sort,
				const struct report_options *report, bool has_graph)
{
	const struct profile *profile = reading->profile;
	if (perf->mem_mode && !has_data_addresses(profile))
		return error_advise(error_create("%s has no data addresses", reading->path),
				    "record with hotwait mem record, or with -d");
	if (!sort)
		add_columns(perf, SORT_DEFAULT);
	perf->table.graph = has_graph ?
				    report->graph :
				    (struct graph_options){ .least_percent = GRAPH_LEAST_PERCENT };
	complete_table(perf, profile, report);
	AUTO(mem_free) char *all_keys = string_format("%sevent%s", buffer_text(&perf->sort),
						      perf->mem_mode ? ",local_weight" : "");
	struct sort_keys keys;
	TRY(sort_keys_parse(all_keys, profile, &keys));
	/* What perf calls pid is a thread. */
	for (size_t i = 0; i < keys.count && !sort_keys_have(&keys, SORT_TID); i++)
		if (keys.items[i].kind == SORT_PID)
			keys.items[i].kind = SORT_TID;

	if (perf->header || perf->header_only)
		perf_header_print(stdout, profile);
	if (perf->header_only)
		return NULL;
	struct query_filter filter = reading->query->filter;
	filter.all_events = !filter.event;
	query_destroy(TAKE(reading->query));
	TRY(query_create(profile, &filter, &reading->query));
	AUTO(table_deinit) struct table table;
	table_init(&table, reading->query, &keys);
	perf_table_print(stdout, &table, &perf->table);
	return NULL;
}

void perf_report_deinit(struct perf_report *perf)
{
	vector_deinit(&perf->table.columns);
	vector_deinit(&perf->sort);
}
