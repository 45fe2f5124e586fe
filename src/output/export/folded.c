/* Folded stacks: "THREAD;ROOT;...;LEAF WEIGHT", a line for each distinct stack. */
#include <inttypes.h>

#include "output/export/export.h"

static void append_frame(struct buffer *line, const struct calltree *tree, uint32_t index)
{
	const struct call_node *node = &tree->items[index];
	const char *name = calltree_name(tree, index);
	if (!node->is_thread)
		vector_push(line, ';');

	size_t start = line->count;
	text_append_printable(line, *name ? name : "[unknown]");
	for (size_t i = start; i < line->count; i++)
		if (line->items[i] == ';')
			line->items[i] = '_';

	if (!node->is_thread && tree->query->functions.items[node->function].code == CODE_KERNEL)
		buffer_append_text(line, "_[k]");
}

struct error *folded_write(const struct query *query, const struct export_options *options,
			   FILE *stream)
{
	AUTO(calltree_deinit) struct calltree tree = { 0 };
	export_tree_init(&tree, query, true);
	AUTO(vector_deinit) struct buffer line = { 0 };
	AUTO(mem_free) size_t *line_ends = mem_alloc(tree.count, sizeof(*line_ends));

	/* What one line rounds away goes to the next, so that the lines add up to the total. */
	uint64_t divisor = unit_info(export_unit(query, options))->folded_divisor;
	uint64_t carried = divisor / 2;

	for (uint32_t node = calltree_next(&tree, 0); node && !ferror(stream);
	     node = calltree_next(&tree, node)) {
		line.count = line_ends[tree.items[node].parent];
		append_frame(&line, &tree, node);
		line_ends[node] = line.count;

		carried += export_weight(options, tree.items[node].self);
		if (carried >= divisor)
			fprintf(stream, "%s %" PRIu64 "\n", buffer_text(&line), carried / divisor);
		carried %= divisor;
	}
	return NULL;
}
