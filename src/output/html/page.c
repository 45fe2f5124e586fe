#include "output/html/page.h"

#include "base/statistics.h"

/* Slices are a round time long, so there are between two fifths of this many and all of them. */
#define SLICES_MAX 2500

struct cell_key {
	uint32_t of[CELL_COLUMNS];
};

DEFINE_MAP(cell_map, struct cell_key, uint32_t);

/* What a stack means to the page, when running or when waiting. */
struct stack_meaning {
	uint32_t node, owner, line;
};

struct builder {
	struct page *page;
	struct index_map meaning_numbers; /* by stack, and whether it waits */
	VECTOR(struct stack_meaning) meanings;
	struct cell_map cells;
};

static void builder_deinit(struct builder *builder)
{
	index_map_deinit(&builder->meaning_numbers);
	vector_deinit(&builder->meanings);
	cell_map_deinit(&builder->cells);
}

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

uint32_t page_line_number(struct page *page, struct call call)
{
	struct page_line line = { call.function, call.file, call.line };
	bool added;
	uint32_t *number = page_line_map_insert(&page->line_numbers, line, &added);
	if (added) {
		*number = (uint32_t)page->lines.count;
		vector_push(&page->lines, line);
		vector_push(&page->line_weights, 0);
	}
	return *number;
}

static struct stack_meaning meaning_of(struct page *page, const struct group *group, uint32_t node)
{
	const struct function_table *functions = &page->query->functions;
	bool waits = group->state != STATE_RUNNING;
	size_t count;
	const struct call *calls =
		frame_calls(functions, stack_self_frame(functions, group->stack, waits), &count);
	struct call site = waits ? stack_site(functions, group->stack) : calls[count - 1];
	return (struct stack_meaning){ node, numbering_add(&page->functions, calls[0].function),
				       page_line_number(page, site) };
}

static void build_tree(struct builder *builder)
{
	struct page *page = builder->page;
	AUTO(vector_deinit) struct group_list groups = { 0 };
	query_gather(page->query, (struct grouping){ 0 }, &groups);
	calltree_init(&page->tree, page->query, groups.items, groups.count, false);

	AUTO(mem_free) uint32_t *preorder = mem_alloc(page->tree.count, sizeof(*preorder));
	for (uint32_t node = 0, place = 1; (node = calltree_next(&page->tree, node));)
		preorder[node] = place++;

	for (uint32_t i = 0; i < groups.count; i++) {
		const struct group *group = &groups.items[i];
		uint64_t key = key_pair(group->stack, group->state != STATE_RUNNING);
		*index_map_insert(&builder->meaning_numbers, key, NULL) = i;
		vector_push(&builder->meanings,
			    meaning_of(page, group, preorder[page->tree.group_nodes[i]]));
	}
}

static void choose_slices(struct page *page)
{
	struct time_range span = export_span(page->query);
	uint64_t length_ns = span.to_ns - span.from_ns;
	page->start_ns = span.from_ns;
	page->slice_ns = 1;
	for (unsigned int step = 0; length_ns / page->slice_ns >= SLICES_MAX; step++)
		page->slice_ns = step % 3 == 1 ? page->slice_ns / 2 * 5 : page->slice_ns * 2;
	page->slice_count = (uint32_t)(length_ns / page->slice_ns) + 1;
}

static uint32_t slice_at(const struct page *page, uint64_t time_ns)
{
	uint64_t slice = (time_ns - page->start_ns) / page->slice_ns;
	return (uint32_t)MIN(slice, page->slice_count - 1);
}

static void add_cell(struct builder *builder, struct cell_key key, uint32_t first, uint32_t span,
		     uint64_t weight)
{
	struct page *page = builder->page;
	if (!weight)
		return;
	key.of[CELL_FIRST] = first;
	key.of[CELL_SPAN] = span;
	bool added;
	uint32_t *index = cell_map_insert(&builder->cells, key, &added);
	if (added) {
		*index = (uint32_t)page->cells.count;
		memcpy(vector_push(&page->cells, { .weight = 0 })->of, key.of, sizeof(key.of));
	}
	page->cells.items[*index].weight += weight;
}

/* A wait over several slices is its part of the first, the whole ones, and its part of the last. */
static void spread(struct builder *builder, struct cell_key key, const struct sample *sample,
		   uint64_t weight)
{
	const struct page *page = builder->page;
	uint32_t first = slice_at(page, sample->time_ns);
	uint32_t last = slice_at(page, sample->time_ns + MAX(sample->duration_ns, 1) - 1);
	if (last > first && !page->options->weigh_samples) {
		double density = (double)weight / (double)sample->duration_ns;
		uint64_t head_ns = page->start_ns + (first + 1) * page->slice_ns - sample->time_ns;
		uint64_t head = whole_part(density * (double)head_ns);
		uint32_t whole = last - first - 1;
		uint64_t middle = whole_part(density * (double)(whole * page->slice_ns));
		head = MIN(head, weight);
		middle = MIN(middle, weight - head);
		add_cell(builder, key, first + 1, whole, middle);
		add_cell(builder, key, last, 1, weight - head - middle);
		weight = head;
	}
	add_cell(builder, key, first, 1, weight);
}

static void add_sample(struct builder *builder, const struct sample *sample)
{
	struct page *page = builder->page;
	bool waits = sample->state != STATE_RUNNING;
	const uint32_t *number =
		index_map_find(&builder->meaning_numbers, key_pair(sample->stack, waits));
	if (!number) /* the file changed between our two readings of it */
		return;
	const struct stack_meaning *meaning = &builder->meanings.items[*number];
	const struct lock_contention *lock =
		sample->state == STATE_BLOCKED ?
			lock_list_find(page->locks, sample->lock, sample->reason) :
			NULL;
	struct cell_key key = { {
		[CELL_THREAD] = numbering_add(&page->threads, sample->thread),
		[CELL_NODE] = meaning->node,
		[CELL_OWNER] = meaning->owner,
		[CELL_LINE] = meaning->line,
		[CELL_LOCK] = lock ? (uint32_t)(lock - page->locks->items) + 1 : 0,
		[CELL_STATE] = sample->state,
		[CELL_REASON] = sample->reason,
	} };

	uint64_t weight = export_sample_weight(page->options, sample);
	spread(builder, key, sample, weight);
	page->line_weights.items[meaning->line] += weight;
	if (!waits && !(sample->flags & SAMPLE_FILLER)) {
		page->running_samples++;
		page->running_weight += sample->weight;
	}
}

struct error *page_init(struct page *page, const struct query *query,
			const struct export_options *options)
{
	static const struct lock_list no_locks;
	*page = (struct page){ .query = query, .options = options, .locks = &no_locks };
	TRY(summary_create(query->profile, &query->filter, &page->summary));
	if (query->filter.view != VIEW_CPU && !options->weigh_samples) {
		TRY(summary_find_locks(page->summary));
		page->locks = &page->summary->locks;
	}
	choose_slices(page);

	AUTO(builder_deinit) struct builder builder = { page };
	build_tree(&builder);
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, query);
	for (const struct sample *sample; (sample = query_reader_next(&reader));)
		add_sample(&builder, sample);
	return NULL;
}

void page_deinit(struct page *page)
{
	calltree_deinit(&page->tree);
	summary_destroy(page->summary);
	vector_deinit(&page->cells);
	numbering_deinit(&page->threads);
	numbering_deinit(&page->functions);
	vector_deinit(&page->lines);
	vector_deinit(&page->line_weights);
	page_line_map_deinit(&page->line_numbers);
}

void page_append_numbers(struct page *page, struct buffer *out)
{
	const struct calltree *tree = &page->tree;
	vector_push(out, 0);
	for (uint32_t before = 0, node; (node = calltree_next(tree, before)); before = node) {
		uint32_t levels = 0;
		for (; before != tree->items[node].parent; before = tree->items[before].parent)
			levels++;
		buffer_append_uleb(out, levels);
	}
	vector_push(out, 0);
	for (uint32_t node = 0; (node = calltree_next(tree, node));)
		buffer_append_uleb(out,
				   numbering_add(&page->functions, tree->items[node].function));

	for (unsigned int column = 0; column < CELL_COLUMNS; column++)
		vector_for_each(cell, &page->cells)
			buffer_append_uleb(out, cell->of[column]);
	vector_for_each(cell, &page->cells)
		buffer_append_uleb(out, cell->weight);
}
