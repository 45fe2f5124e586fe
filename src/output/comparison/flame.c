/*
 * The differential flame graph. A frame is as wide as its old and new costs together, so that what
 * went away is still there to see, and is coloured by how much its total changed.
 */
#include "output/export/flame.h"

#include <math.h>

#include "output/comparison/comparison.h"

#define SAME 0xe9e7e2
#define MORE 0xf2704f
#define LESS 0x5f9fee
/* The change, as a share of the larger cost, that takes the full colour. */
#define FULL_CHANGE 0.5
/* Sampling alone makes differences of up to about this many standard errors. */
#define NOISE 2.5

double node_change_strength(const struct node_change *change)
{
	double old = change->value[SIDE_OLD], new = change->value[SIDE_NEW];
	if (fabs(new - old) <= NOISE * sqrt(change->variance))
		return 0;
	return sqrt(fmin(fabs(new - old) / fmax(old, new) / FULL_CHANGE, 1));
}

struct drawing {
	const struct comparison *comparison;
	struct node_change *totals;
};

static uint32_t describe(const void *context, uint32_t node, struct buffer *figures)
{
	const struct drawing *drawing = context;
	const struct node_change *total = &drawing->totals[node];
	enum measure_unit unit = comparison_row_unit(drawing->comparison);
	double old = total->value[SIDE_OLD], new = total->value[SIDE_NEW];
	buffer_printf(figures, "old %s, new %s: %s", format_measure(old, unit, false).text,
		      format_measure(new, unit, false).text,
		      format_measure(new - old, unit, true).text);
	return colour_blend(SAME, new > old ? MORE : LESS, node_change_strength(total));
}

struct node_change *node_changes_create(const struct run_costs *costs)
{
	struct node_change *totals = mem_alloc(costs->nodes.count, sizeof(*totals));
	for (size_t i = costs->nodes.count; i-- > 0;) {
		const struct matched_node *node = &costs->nodes.items[i];
		for (unsigned int side = 0; side < SIDE_COUNT; side++) {
			double runs = (double)MAX(costs->runs[side], 1);
			totals[i].value[side] += node->self[side].sum / runs;
			totals[i].variance += node->self[side].variance / (runs * runs);
			if (i)
				totals[node->parent].value[side] += totals[i].value[side];
		}
		if (i)
			totals[node->parent].variance += totals[i].variance;
	}
	return totals;
}

void comparison_draw(FILE *stream, const struct comparison *comparison)
{
	static const struct flame_key legend[] = { { MORE, "costs more" },
						   { LESS, "costs less" },
						   { SAME, "within sampling error" },
						   { 0 } };
	const struct run_costs *costs = &comparison->costs;
	AUTO(mem_free) struct node_change *totals = node_changes_create(costs);
	AUTO(mem_free) char *title = string_format("%s → %s", comparison->graph_titles[SIDE_OLD],
						   comparison->graph_titles[SIDE_NEW]);
	struct flame_graph graph = {
		.title = title,
		.subtitle =
			"Width is the old and the new cost of one run, together. Colour is the change.",
		.legend = legend,
		.describe = describe,
		.context = &(struct drawing){ comparison, totals },
	};
	for (size_t i = 0; i < costs->nodes.count; i++) {
		const struct matched_node *node = &costs->nodes.items[i];
		vector_push(&graph.nodes,
			    { costs->functions.items[node->function].name, node->parent,
			      totals[i].value[SIDE_OLD] + totals[i].value[SIDE_NEW] });
	}
	flame_graph_write(&graph, stream);
	vector_deinit(&graph.nodes);
}
