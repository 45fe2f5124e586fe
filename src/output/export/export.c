#include "output/export/export.h"

const struct export_format export_formats[] = {
	{ "folded", ".folded", false, folded_write },
	{ 0 },
};

void export_tree_init(struct calltree *tree, const struct query *query, bool by_comm)
{
	AUTO(vector_deinit) struct group_list groups = { 0 };
	query_gather(query, by_comm ? GATHER_COMM : 0, &groups);
	calltree_init(tree, query, groups.items, groups.count, by_comm);
}
