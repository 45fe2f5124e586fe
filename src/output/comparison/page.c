/* The comparison as a page: the JSON's figures, and the merged call tree. */
#include <math.h>

#include "output/comparison/comparison.h"
#include "output/export/export.h"
#include "output/html/document.h"

#define STRENGTH_STEPS 100

struct node {
	uint32_t parent, function, strength;
	uint64_t value[SIDE_COUNT];
};

static void add_tree(struct document_part *part, const struct run_costs *costs)
{
	static const struct document_column columns[] = {
		{ DOCUMENT_COLUMN("parent", struct node, parent) },
		{ DOCUMENT_COLUMN("func", struct node, function) },
		{ DOCUMENT_COLUMN("strength", struct node, strength) },
		{ DOCUMENT_COLUMN("old", struct node, value[SIDE_OLD]) },
		{ DOCUMENT_COLUMN("new", struct node, value[SIDE_NEW]) },
		{ 0 },
	};
	AUTO(mem_free) struct node_change *changes = node_changes_create(costs);
	AUTO(vector_deinit) VECTOR(struct node) nodes = { 0 };
	for (size_t i = 0; i < costs->nodes.count; i++)
		vector_push(&nodes,
			    { costs->nodes.items[i].parent,
			      costs->nodes.items[i].function,
			      (uint32_t)ceil(STRENGTH_STEPS * node_change_strength(&changes[i])),
			      { whole_part(changes[i].value[SIDE_OLD] + 0.5),
				whole_part(changes[i].value[SIDE_NEW] + 0.5) } });
	DOCUMENT_ADD_VECTOR(part, "tree", &nodes, columns);

	json_t *functions = json_put(part->description, "functions", json_array());
	vector_for_each(function, &costs->functions)
		json_push(functions, json_pack("{so}", "name", export_json_name(function->name)));
}

struct error *comparison_write_page(FILE *stream, const struct comparison *comparison)
{
	AUTO(document_part_deinit) struct document_part part;
	document_part_init(&part);
	json_put(part.description, "comparison",
		 document_printable(comparison_json(comparison, comparison->graph_titles)));
	json_t *labels = json_put(part.description, "measureLabels", json_array());
	vector_for_each(measure, &comparison->measures)
		json_push(labels, export_json_name(measure->label));
	add_tree(&part, &comparison->costs);

	TRY(document_begin(stream, &part));
	document_end(stream);
	return NULL;
}
