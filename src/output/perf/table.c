#include "output/perf/table.h"

#include <ctype.h>
#include <inttypes.h>

#include "output/text/style.h"
#include "profile/labels.h"

#define SHARE_WIDTH 8
#define COUNT_WIDTH 12
#define LEVEL_INDENT 3

/* A row of the table. Its slot is its event, or for a wait the one after the last. */
struct item {
	const struct row *row;
	uint32_t slot;
	uint64_t values[COLUMN_KEY];
	const char *cells[SORT_KEYS_MAX];
};

/* The items whose cells are alike, as far as they are shown on it. */
struct line {
	struct item *items;
	size_t count;
	uint64_t rank; /* what it is ordered by */
};

struct printer {
	FILE *stream;
	const struct table *table;
	const struct perf_table_options *options;
	VECTOR(struct item) items;
	struct string_table cells;
	size_t key_count, widths[SORT_KEYS_MAX];
	struct cost *wholes; /* by slot */
	struct id_list slots; /* those that are being printed side by side */
	struct graph_printer graphs;
};

static const char *key_title(struct printer *printer, size_t index)
{
	static const char *const titles[SORT_KIND_COUNT] = {
		[SORT_TID] = "Pid:Command",   [SORT_LOCAL_WEIGHT] = "Local Weight",
		[SORT_MEM] = "Memory access", [SORT_DADDR] = "Data Address",
		[SORT_TLB] = "TLB access",
	};
	const struct sort_key *key = &printer->table->keys.items[index];
	AUTO(mem_free) char *title = string_copy(titles[key->kind]		       ?:
							 dimension_of(key->kind).title ?:
											 key->name);
	if (key->kind != SORT_FIELD)
		*title = (char)toupper((unsigned char)*title);
	return string_keep(&printer->cells, title);
}

static void append_value(struct buffer *out, const struct table *table, const struct row *row,
			 size_t key)
{
	const struct profile *profile = table->query->profile;
	const struct group *context = table_context(table, row);
	enum sort_kind kind = table->keys.items[key].kind;
	if (kind == SORT_TID) {
		const struct profile_thread *thread = &profile->threads.items[context->thread];
		buffer_printf(out, "%7" PRIu32 ":", thread->tid);
		text_append_printable(out, profile_string(profile, thread->name));
	} else if (kind == SORT_CPU && context->cpu != CPU_UNKNOWN) {
		buffer_printf(out, "%03" PRIu32, context->cpu);
	} else {
		text_append_printable(out, table_text(table, row, key));
	}
}

static const char *make_cell(struct printer *printer, const struct row *row, size_t key)
{
	const struct table *table = printer->table;
	const struct function *function = &table->query->functions.items[row->function];
	bool is_symbol = table->keys.items[key].kind == SORT_SYMBOL;
	AUTO(vector_deinit) struct buffer cell = { 0 };
	if (is_symbol)
		buffer_append_text(&cell, function->code == CODE_KERNEL ? "[k] " : "[.] ");
	size_t start = cell.count;
	append_value(&cell, table, row, key);
	if (is_symbol && !function->called)
		buffer_append_text(&cell, " (inlined)");
	/* Nothing is quoted, so a name gives up any separator that it holds. */
	const char *separator = printer->options->separator;
	for (char *at = buffer_text(&cell) + start; separator && (at = strstr(at, separator)); at++)
		*at = '.';
	printer->widths[key] = MAX(printer->widths[key], text_width(buffer_text(&cell)));
	return string_keep(&printer->cells, buffer_text(&cell));
}

static uint32_t slot_of(const struct printer *printer, const struct group *group)
{
	return group->state == STATE_RUNNING ?
		       group->event :
		       (uint32_t)printer->table->query->profile->events.count;
}

static uint64_t weight_of(const struct printer *printer, const struct group *group,
			  struct cost cost)
{
	if (!printer->options->by_weight)
		return cost_weight(cost);
	const struct profile_label *weight =
		labels_find(printer->table->query->profile, group->labels, LABEL_LOCAL_WEIGHT);
	return cost.samples * (weight && weight->number ? weight->number : 1);
}

static void add_items(struct printer *printer)
{
	const struct table *table = printer->table;
	vector_for_each(group, &table->groups)
		cost_add(&printer->wholes[slot_of(printer, group)],
			 (struct cost){ weight_of(printer, group, group_cost(group)), 0,
					group->samples });
	for (size_t key = 0; key < printer->key_count; key++)
		printer->widths[key] = text_width(key_title(printer, key));
	bool is_imported = table->query->profile->recording.flags & RECORDING_IMPORTED;
	vector_for_each(row, table) {
		const struct group *context = table_context(table, row);
		uint64_t self = weight_of(printer, context, row->self);
		bool is_gap =
			row->function == FUNCTION_TRUNCATED || row->function == FUNCTION_UNKNOWN;
		if (!self && !row->self.samples &&
		    (!printer->options->children || (is_gap && is_imported)))
			continue;
		struct item *item =
			vector_push(&printer->items, { row,
						       slot_of(printer, context),
						       { weight_of(printer, context, row->total),
							 self, row->self.samples, self } });
		for (size_t key = 0; key < printer->key_count; key++)
			item->cells[key] = make_cell(printer, row, key);
	}
}

static int compare_cells(const struct item *a, const struct item *b, size_t key_count)
{
	for (size_t key = 0; key < key_count; key++)
		if (a->cells[key] != b->cells[key])
			return strcmp(a->cells[key], b->cells[key]);
	return 0;
}

static int compare_items(const void *left, const void *right, void *context)
{
	const struct printer *printer = context;
	const struct item *a = left, *b = right;
	int by_slot = COMPARE(a->slot, b->slot), by_cells = compare_cells(a, b, printer->key_count);
	return printer->options->group ? by_cells ?: by_slot : by_slot ?: by_cells;
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;
	return COMPARE(b->rank, a->rank) ?: COMPARE(a->items, b->items);
}

static uint64_t line_value(const struct line *line, enum column_kind kind, uint32_t slot)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < line->count; i++)
		sum += line->items[i].slot == slot ? line->items[i].values[kind] : 0;
	return sum;
}

static double line_percent(const struct printer *printer, const struct line *line,
			   enum column_kind kind, uint32_t slot)
{
	return percent_of(line_value(line, kind, slot), cost_weight(printer->wholes[slot]));
}

static int column_width(enum column_kind kind)
{
	return kind <= COLUMN_OVERHEAD ? SHARE_WIDTH : COUNT_WIDTH;
}

static void print_values(const struct printer *printer, const struct line *line,
			 enum column_kind kind)
{
	vector_for_each(slot, &printer->slots) {
		char text[32];
		if (kind <= COLUMN_OVERHEAD)
			snprintf(text, sizeof(text), " %.2f%%",
				 line_percent(printer, line, kind, *slot));
		else
			snprintf(text, sizeof(text), " %" PRIu64, line_value(line, kind, *slot));
		fprintf(printer->stream, printer->options->separator ? "%-*s" : "%*s",
			column_width(kind), text);
	}
}

/* Of the keys, it shows those from `first_key` up to `end_key`. */
static void print_line(struct printer *printer, const struct line *line, size_t first_key,
		       size_t end_key)
{
	const struct perf_table_options *options = printer->options;
	size_t key = 0;
	fprintf(printer->stream, "%*s", options->separator ? 0 : 2 + LEVEL_INDENT * (int)first_key,
		"");
	const char *separator = "";
	vector_for_each(kind, &options->columns) {
		size_t index = key;
		key += *kind == COLUMN_KEY;
		if (*kind == COLUMN_KEY && (index < first_key || index >= end_key))
			continue;
		fputs(separator, printer->stream);
		separator = options->separator ?: "  ";
		if (*kind != COLUMN_KEY)
			print_values(printer, line, *kind);
		else
			text_print_fitted(
				printer->stream, line->items->cells[index], printer->widths[index],
				kind != vector_last(&options->columns) ||
					printer->table->keys.items[index].kind != SORT_SYMBOL);
	}
	fputc('\n', printer->stream);
}

static enum column_kind ranking_column(const struct perf_table_options *options)
{
	vector_for_each(kind, &options->columns)
		if (*kind != COLUMN_KEY)
			return *kind;
	return COLUMN_OVERHEAD;
}

/* The items are sorted, and alike in the keys before `first_key`. */
static void print_lines(struct printer *printer, struct item *items, size_t count, size_t first_key)
{
	const struct perf_table_options *options = printer->options;
	size_t end_key = options->hierarchy ? first_key + 1 : printer->key_count;
	enum column_kind ranking = ranking_column(options);
	uint32_t leader = printer->slots.items[0];
	AUTO(vector_deinit) VECTOR(struct line) lines = { 0 };
	for (size_t i = 0; i < count; i++) {
		if (!i || compare_cells(&items[i - 1], &items[i], end_key))
			vector_push(&lines, { &items[i] });
		vector_last(&lines)->count++;
		vector_last(&lines)->rank += items[i].slot == leader ? items[i].values[ranking] : 0;
	}
	vector_sort(&lines, compare_lines);
	bool has_stacks = printer->table->query->profile->recording.flags & RECORDING_STACKS;
	enum column_kind limited = ranking == COLUMN_CHILDREN ? ranking : COLUMN_OVERHEAD;
	vector_for_each(line, &lines) {
		if (line_percent(printer, line, limited, leader) < options->least_percent ||
		    ferror(printer->stream))
			continue;
		print_line(printer, line, first_key, end_key);
		if (end_key < printer->key_count)
			print_lines(printer, line->items, line->count, end_key);
		else if (has_stacks && line->items->slot == leader)
			graph_print(&printer->graphs, line->items->row, printer->wholes[leader]);
	}
}

static void print_titles(struct printer *printer, bool as_dots)
{
	static const char *const titles[] = { "Children", "Overhead", "Samples", "Period" };
	const struct perf_table_options *options = printer->options;
	size_t key = 0;
	fputs("# ", printer->stream);
	vector_for_each(kind, &options->columns) {
		bool is_key = *kind == COLUMN_KEY;
		bool is_self =
			*kind == COLUMN_OVERHEAD && options->columns.items[0] == COLUMN_CHILDREN;
		const char *title = is_key  ? key_title(printer, key) :
				    is_self ? "Self" :
					      titles[*kind];
		int width = is_key ? (int)printer->widths[key++] :
				     column_width(*kind) * (int)printer->slots.count;
		if (kind != options->columns.items)
			fputs(options->separator ?: "  ", printer->stream);
		for (int i = 0; as_dots && i < width; i++)
			fputc('.', printer->stream);
		if (!as_dots)
			fprintf(printer->stream, is_key ? "%-*s" : "%*s", width, title);
	}
	fputs(as_dots ? "\n#\n" : "\n", printer->stream);
}

static void print_heading(struct printer *printer)
{
	const struct query *query = printer->table->query;
	const struct profile *profile = query->profile;
	FILE *stream = printer->stream;
	AUTO(vector_deinit) struct buffer names = { 0 };
	struct cost whole = { 0 };
	vector_for_each(slot, &printer->slots) {
		cost_add(&whole, printer->wholes[*slot]);
		buffer_append_text(&names, names.count ? ", " : "");
		text_append_printable(
			&names, query->heap ?
					query_event_name(query) :
				*slot < profile->events.count ?
					profile_string(profile, profile->events.items[*slot].name) :
					"offcpu-time");
	}
	fprintf(stream, "# Samples: %" PRIu64 "  of event%s '%s'\n# %s: %" PRIu64 "\n#\n",
		whole.samples, plural(printer->slots.count), buffer_text(&names),
		printer->options->by_weight ? "Total weight " : "Event count (approx.)",
		cost_weight(whole));
	print_titles(printer, false);
	if (!printer->options->separator)
		print_titles(printer, true);
}

static void print_section(struct printer *printer, struct item *items, size_t count)
{
	printer->slots.count = 0;
	for (uint32_t slot = 0; slot <= printer->table->query->profile->events.count; slot++)
		if (printer->options->group ?
			    cost_weight(printer->wholes[slot]) || slot == items->slot :
			    slot == items->slot)
			vector_push(&printer->slots, slot);
	if (!printer->options->quiet)
		print_heading(printer);
	print_lines(printer, items, count, 0);
	fputs("\n\n", printer->stream);
}

void perf_table_print(FILE *stream, const struct table *table,
		      const struct perf_table_options *options)
{
	const struct profile *profile = table->query->profile;
	struct printer printer = {
		stream,
		table,
		options,
		.wholes = mem_alloc(profile->events.count + 1, sizeof(*printer.wholes)),
		.graphs = { stream, table, options->graph, options->children },
	};
	vector_for_each(kind, &options->columns)
		printer.key_count += *kind == COLUMN_KEY;
	add_items(&printer);
	struct item *items = printer.items.items;
	if (printer.items.count)
		qsort_r(items, printer.items.count, sizeof(*items), compare_items, &printer);
	if (!options->quiet)
		fprintf(stream, "# Total Lost Samples: %" PRIu64 "\n#\n",
			profile->recording.lost_samples);
	for (size_t first = 0, end = 0; first < printer.items.count; first = end) {
		while (end < printer.items.count &&
		       (options->group || items[end].slot == items[first].slot))
			end++;
		print_section(&printer, items + first, end - first);
	}
	graph_printer_deinit(&printer.graphs);
	string_table_deinit(&printer.cells);
	vector_deinit(&printer.items);
	vector_deinit(&printer.slots);
	free(printer.wholes);
}
