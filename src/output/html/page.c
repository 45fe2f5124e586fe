#include "output/html/page.h"

/* Holds are merged within slices, of which all threads together have about so many. */
#define HOLD_SLICES 250000
#define HOLD_SLICES_PER_THREAD 4000

uint32_t numbering_add(struct numbering *numbering, uint32_t original)
{
	bool added;
	uint32_t *number = index_map_insert(&numbering->numbers, original, &added);
	if (added) {
		*number = (uint32_t)numbering->originals.count;
		vector_push(&numbering->originals, original);
	}
	return *number;
}

void numbering_deinit(struct numbering *numbering)
{
	vector_deinit(&numbering->originals);
	index_map_deinit(&numbering->numbers);
}

uint32_t page_line_number(struct page *page, struct page_line line, uint64_t weight)
{
	bool added;
	uint32_t *number = page_line_map_insert(&page->line_numbers, line, &added);
	if (added) {
		*number = (uint32_t)page->lines.count;
		vector_push(&page->lines, line);
		vector_push(&page->line_weights, 0);
	}
	page->line_weights.items[*number] += weight;
	return *number;
}

static struct error *find_locks(struct page *page, const struct group_list *groups)
{
	const struct query *query = page->query;
	struct time_range span = export_span(query);
	size_t slices = MIN(HOLD_SLICES / query->profile->threads.count, HOLD_SLICES_PER_THREAD);
	page->holds.slice_ns = (span.to_ns - span.from_ns) / MAX(slices, 1) + 1;
	lock_list_init(&page->locks, query, groups);
	page->locks.log = &page->holds;
	return lock_list_measure(&page->locks, query);
}

struct error *page_init(struct page *page, const struct query *query,
			const struct export_options *options)
{
	*page = (struct page){ .query = query, .options = options };
	document_part_init(&page->part);
	document_part_init(&page->details);
	numbering_add(&page->threads, 0);

	AUTO(vector_deinit) struct group_list groups;
	query_gather(query, (struct grouping){ .labels = true, .lock = true }, &groups);
	if (view_has_waits(query->filter.view) && !options->weigh_samples)
		TRY(find_locks(page, &groups));
	page_add_contexts(page, &groups);
	page_add_cells(page);
	page_add_locks(page);
	page_add_path(page);
	page_add_names(page);
	return NULL;
}

void page_deinit(struct page *page)
{
	document_part_deinit(&page->part);
	document_part_deinit(&page->details);
	lock_list_deinit(&page->locks);
	hold_log_deinit(&page->holds);
	context_map_deinit(&page->contexts);
	index_map_deinit(&page->chains);
	numbering_deinit(&page->threads);
	numbering_deinit(&page->functions);
	string_table_deinit(&page->texts);
	vector_deinit(&page->lines);
	vector_deinit(&page->line_weights);
	page_line_map_deinit(&page->line_numbers);
}
