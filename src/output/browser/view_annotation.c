/* One function's costs, laid over its lines. */
#include <inttypes.h>

#include "analysis/table.h"
#include "output/browser/view.h"

static void fill(struct browser *browser, struct listing *listing)
{
	static const struct sort_keys keys = { { { SORT_DSO }, { SORT_SYMBOL }, { SORT_SRCLINE } },
					       3 };
	uint32_t function = browser_find_function(browser, &browser->annotated);
	AUTO(table_deinit) struct table table;
	table_init_from(&table, browser->query, &keys, &browser->groups);
	listing->first_title = "Self";
	listing->second_title = "Total";
	listing->name_title = browser->annotated.name;
	vector_for_each(row, &table)
		if (row->function == function)
			listing_add(listing, (struct line){ .name = table_text(&table, row, 2),
							    .first = row->self,
							    .second = row->total,
							    .function = NO_FUNCTION,
							    .has_figures = true });
}

const struct browser_view annotation_view = { .title = "Annotation",
					      .hints = "Esc back",
					      .fill = fill };
