#include "output/text/graph.h"

#include <inttypes.h>
#include <math.h>

#include "output/text/style.h"

#define MARGIN "            "
/* Forks within forks; beyond this the indentation alone is wider than any screen. */
#define NESTING_MAX 128
/* Chains are not indented, so only our own stack limits them. */
#define CHAIN_NESTING_MAX 4096

struct folded_chain {
	struct cost cost;
	char *text;
};

struct drawing {
	const struct graph_printer *printer;
	const struct calltree *tree;
	enum direction direction;
	struct cost whole;
	uint64_t least;
	struct buffer indent;
	struct id_list chain; /* the functions above, for flat graphs */
	VECTOR(struct folded_chain) folded;
};

void graph_printer_deinit(struct graph_printer *printer)
{
	vector_for_each(tree, &printer->trees)
		calltree_deinit(tree);
	vector_deinit(&printer->trees);
	index_map_deinit(&printer->tree_of_context);
}

static void print_function(const struct drawing *drawing, const char *lead, uint32_t function)
{
	FILE *stream = drawing->printer->stream;
	fputs(lead, stream);
	const struct function *shown = &drawing->tree->query->functions.items[function];
	text_print(stream, shown->name);
	fputs(shown->called ? "\n" : " (inlined)\n", stream);
}

static bool lists_chains(const struct drawing *drawing)
{
	enum graph_kind kind = drawing->printer->options.kind;
	return kind == GRAPH_FLAT || kind == GRAPH_FOLDED;
}

static void fold_chain(struct drawing *drawing, struct cost cost)
{
	const struct query *query = drawing->tree->query;
	struct buffer text = { 0 };
	vector_for_each(id, &drawing->chain) {
		const struct function *function = &query->functions.items[*id];
		/* Scripts expect of a perf.data the frames that perf finds, and no marks of gaps.
		 */
		bool is_inner = id != drawing->chain.items && id != vector_last(&drawing->chain);
		if ((*id == FUNCTION_TRUNCATED || (*id == FUNCTION_UNKNOWN && is_inner)) &&
		    (query->profile->recording.flags & RECORDING_IMPORTED))
			continue;
		buffer_append_text(&text, text.count ? ";" : "");
		size_t start = text.count;
		text_append_printable(&text, function->name);
		for (char *at = buffer_text(&text) + start; (at = strchr(at, ';'));)
			*at = ':';
		buffer_append_text(&text, function->called ? "" : " (inlined)");
	}
	vector_push(&drawing->folded, { cost, buffer_take_text(&text) });
}

static int compare_texts(const void *left, const void *right)
{
	const struct folded_chain *a = left, *b = right;
	return strcmp(a->text, b->text);
}

/* Functions of one name in two binaries, or a mark that was left out, make two chains alike. */
static void merge_folded(struct drawing *drawing)
{
	vector_sort(&drawing->folded, compare_texts);
	struct folded_chain *chains = drawing->folded.items;
	size_t count = 0;
	vector_for_each(chain, &drawing->folded) {
		if (count && text_equal(chains[count - 1].text, chain->text)) {
			cost_add(&chains[count - 1].cost, chain->cost);
			free(chain->text);
		} else {
			chains[count++] = *chain;
		}
	}
	drawing->folded.count = count;
}

static int compare_folded(const void *left, const void *right)
{
	const struct folded_chain *a = left, *b = right;
	return COMPARE(cost_weight(b->cost), cost_weight(a->cost)) ?: strcmp(a->text, b->text);
}

static void print_folded(struct drawing *drawing)
{
	FILE *stream = drawing->printer->stream;
	enum graph_value value = drawing->printer->options.value;
	merge_folded(drawing);
	vector_sort(&drawing->folded, compare_folded);
	vector_for_each(chain, &drawing->folded) {
		uint64_t weight = cost_weight(chain->cost);
		if (value == VALUE_PERCENT)
			fprintf(stream, "%.2f%%", percent_of(weight, cost_weight(drawing->whole)));
		else
			fprintf(stream, "%" PRIu64,
				value == VALUE_COUNT ? chain->cost.samples : weight);
		fprintf(stream, " %s\n", chain->text);
		free(chain->text);
	}
	vector_deinit(&drawing->folded);
}

static void print_chain(struct drawing *drawing, struct cost cost)
{
	if (drawing->printer->options.kind == GRAPH_FOLDED) {
		fold_chain(drawing, cost);
		return;
	}
	uint64_t weight = cost_weight(cost);
	FILE *stream = drawing->printer->stream;
	double share = share_of(weight, cost_weight(drawing->whole));
	fprintf(stream, MARGIN "%s\n", format_share(share, drawing->whole.samples).text);
	vector_for_each(function, &drawing->chain)
		print_function(drawing, MARGIN "    ", *function);
	fputc('\n', stream);
}

static void draw_fork(struct drawing *drawing, const struct branch_list *branches, uint64_t parent,
		      int nesting);

/* Follows a branch down for as long as all of it goes one way, and then forks. */
static void draw_branch(struct drawing *drawing, const struct branch *branch, int nesting)
{
	bool flat = lists_chains(drawing);
	struct cost ends_here = branch->cost;
	uint64_t weight = cost_weight(branch->cost);
	size_t chain_length = drawing->chain.count;
	AUTO(branch_list_deinit) struct branch_list next = { 0 };
	for (;;) {
		vector_push(&drawing->chain, branch->function);
		struct branch_list below;
		branch_split(branch, drawing->tree, drawing->direction, flat ? 0 : drawing->least,
			     &below);
		branch_list_deinit(&next);
		next = below;
		/* A sliver too thin to be drawn is no reason to indent all that follows. */
		if (next.count != 1 ||
		    weight - cost_weight(next.items[0].cost) >= (flat ? 1 : MAX(drawing->least, 1)))
			break;
		branch = &next.items[0];
		if (!flat)
			print_function(drawing, buffer_text(&drawing->indent), branch->function);
	}

	vector_for_each(each, &next) {
		ends_here.running -= each->cost.running;
		ends_here.waiting -= each->cost.waiting;
		ends_here.samples -= each->cost.samples;
	}
	if (nesting < (flat ? CHAIN_NESTING_MAX : NESTING_MAX))
		draw_fork(drawing, &next, weight, nesting + 1);
	if (flat && cost_weight(ends_here) >= MAX(drawing->least, 1))
		print_chain(drawing, ends_here);
	drawing->chain.count = chain_length;
}

static void draw_fork(struct drawing *drawing, const struct branch_list *branches, uint64_t parent,
		      int nesting)
{
	FILE *stream = drawing->printer->stream;
	enum graph_kind kind = drawing->printer->options.kind;
	size_t count = 0, indent = drawing->indent.count;
	while (count < branches->count &&
	       cost_weight(branches->items[count].cost) >= drawing->least)
		count++;

	for (size_t i = 0; i < count; i++) {
		const struct branch *branch = &branches->items[i];
		uint64_t weight = cost_weight(branch->cost);
		bool last = i + 1 == count;
		if (!lists_chains(drawing)) {
			uint64_t of = kind == GRAPH_FRACTAL ? parent : cost_weight(drawing->whole);
			struct short_text share =
				format_share(share_of(weight, of), drawing->whole.samples);
			bool sole = !nesting && weight == parent;
			const char *margin = buffer_text(&drawing->indent);
			fprintf(stream, "%s|\n%s", margin, margin);
			int width =
				sole ? fprintf(stream, "---") :
				       fprintf(stream, "%c--%s--", last ? ' ' : '|', share.text);
			print_function(drawing, "", branch->function);
			buffer_printf(&drawing->indent, "%-*s", width, last ? "" : "|");
		}
		draw_branch(drawing, branch, nesting);
		drawing->indent.count = indent;
	}
}

static const struct calltree *context_tree(struct graph_printer *printer, const struct row *row)
{
	bool added;
	uint32_t *index = index_map_insert(&printer->tree_of_context, row->context, &added);
	if (added) {
		*index = (uint32_t)printer->trees.count;
		table_context_tree(printer->table, row, vector_push(&printer->trees, { 0 }));
	}
	return &printer->trees.items[*index];
}

static void start_at_root(const struct calltree *tree, struct branch_list *out)
{
	AUTO(vector_deinit) struct branch root = { 0 };
	branch_add_node(&root, tree, 0);
	branch_split(&root, tree, TOWARD_CALLEES, 0, out);
}

void graph_print(struct graph_printer *printer, const struct row *row, struct cost whole)
{
	const struct table *table = printer->table;
	const struct graph_options *options = &printer->options;
	bool of_total = printer->of_totals && sort_keys_have(&table->keys, SORT_SYMBOL) &&
			!sort_keys_have(&table->keys, SORT_SRCLINE) &&
			!sort_keys_have(&table->keys, SORT_SRCFILE);
	uint64_t weight = cost_weight(of_total ? row->total : row->self);
	double least_share = MIN(options->least_percent / 100, 1);
	if (options->kind == GRAPH_NONE || !weight ||
	    share_of(weight, cost_weight(whole)) < least_share ||
	    (sort_keys_have(&table->keys, SORT_SYMBOL) && options->kind != GRAPH_FOLDED &&
	     table->query->functions.items[row->function].code == CODE_LABEL))
		return;

	bool downward = options->order ? options->order == ORDER_CALLER : printer->of_totals;
	uint64_t base = options->kind == GRAPH_FRACTAL ? weight : cost_weight(whole);
	struct drawing drawing = {
		.printer = printer,
		.direction = downward ? TOWARD_CALLEES : TOWARD_CALLERS,
		.whole = whole,
		.least = (uint64_t)ceil(least_share * (double)MIN(base, INT64_MAX)),
	};
	AUTO(calltree_deinit) struct calltree own = { 0 };
	AUTO(branch_list_deinit) struct branch_list starts = { 0 };
	if (of_total) {
		drawing.tree = context_tree(printer, row);
		table_row_branch(table, row, drawing.tree, vector_push(&starts, { 0 }));
	} else {
		table_self_tree(table, row, &own);
		drawing.tree = &own;
		if (downward)
			start_at_root(&own, &starts);
		else
			calltree_leaves(&own, &starts);
	}

	buffer_append_text(&drawing.indent, MARGIN);
	draw_fork(&drawing, &starts, weight, 0);
	print_folded(&drawing);
	if (!lists_chains(&drawing))
		fputc('\n', printer->stream);
	vector_deinit(&drawing.indent);
	vector_deinit(&drawing.chain);
}
