/* The flame graph of one recording. Warm is running and cool is waiting, as on the page. */
#include "output/export/export.h"
#include "output/export/flame.h"
#include "output/text/style.h"

#define GREY 0xdcdad3

enum { WAITING_KEYS = CODE_LABEL };

/* By enum code_class, running and then waiting. */
static const struct flame_key keys[] = {
	{ 0xfb9a5c, "program" },	  { 0xfbd077, "library" },
	{ 0xf48f94, "kernel" },		  { 0x82b6f4, "waiting: program" },
	{ 0xa7dbe8, "waiting: library" }, { 0xbcb4f5, "waiting: kernel" },
};

struct drawing {
	const struct export_options *options;
	struct calltree tree;
	struct id_list order; /* the tree's node for each of the graph's */
	struct flame_graph graph;
};

static void drawing_deinit(struct drawing *drawing)
{
	calltree_deinit(&drawing->tree);
	vector_deinit(&drawing->order);
	vector_deinit(&drawing->graph.nodes);
}

static struct short_text format_cost(const struct drawing *drawing, struct cost cost)
{
	enum weight_unit unit = export_unit(drawing->tree.query, drawing->options);
	return format_weight(export_weight(drawing->options, cost), unit, 0);
}

static uint32_t describe(const void *context, uint32_t index, struct buffer *figures)
{
	const struct drawing *drawing = context;
	const struct flame_node *drawn = drawing->graph.nodes.items;
	const struct call_node *node = &drawing->tree.items[drawing->order.items[index]];
	struct cost total = node->total;
	buffer_printf(figures, "%s, %.1f%%", format_cost(drawing, total).text,
		      100 * drawn[index].weight / drawn[0].weight);
	if (total.running && total.waiting)
		buffer_printf(figures, "; running %s, waiting %s",
			      format_duration(total.running).text,
			      format_duration(total.waiting).text);
	if (!index || node->is_thread)
		return GREY;

	const struct function *function = &drawing->tree.query->functions.items[node->function];
	if (function->code == CODE_LABEL)
		return GREY;
	buffer_printf(figures, "; in %s", function->dso);
	return keys[function->code + (total.waiting > total.running ? WAITING_KEYS : 0)].colour;
}

struct error *svg_write(const struct query *query, const struct export_options *options,
			FILE *stream)
{
	AUTO(drawing_deinit) struct drawing drawing = { options };
	const struct calltree *tree = &drawing.tree;
	export_tree_init(&drawing.tree, query, true);

	AUTO(mem_free) uint32_t *places = mem_alloc(tree->count, sizeof(*places));
	uint32_t node = 0;
	do {
		places[node] = (uint32_t)drawing.order.count;
		vector_push(&drawing.order, node);
		vector_push(&drawing.graph.nodes,
			    { calltree_name(tree, node), places[tree->items[node].parent],
			      (double)export_weight(options, tree->items[node].total) });
	} while ((node = calltree_next(tree, node)));

	struct cost whole = tree->items[0].total;
	struct flame_key legend[ARRAY_SIZE(keys) + 1] = { 0 };
	memcpy(legend, keys, whole.waiting ? sizeof(keys) : WAITING_KEYS * sizeof(*keys));
	AUTO(mem_free) char *subtitle =
		string_format("%s: %s, from %s samples", export_measure(query, options),
			      format_cost(&drawing, whole).text, format_count(whole.samples).text);

	drawing.graph.title = export_title(query->profile);
	drawing.graph.subtitle = subtitle;
	drawing.graph.legend = legend;
	drawing.graph.describe = describe;
	drawing.graph.context = &drawing;
	flame_graph_write(&drawing.graph, stream);
	return NULL;
}
