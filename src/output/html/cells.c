/*
 * The samples, by thread and time. While they are few, each is a cell. Past that, those that are
 * alike and lie in the same slice of time are merged, and slices double in length until the cells
 * fit. The longest waits stay as they are.
 */
#include "analysis/waits/late_holders.h"
#include "base/clock.h"
#include "output/html/page.h"

/* Slices grow to keep to the first limit, until there are FINE_SLICES; then to the second. */
#define CELLS_WANTED 300000
#define CELLS_MAX 1200000
#define FINE_SLICES 1000
#define LONG_WAITS_KEPT 5000
/* Doubled a few times, it is a round number of milliseconds. */
#define SHORTEST_SLICE_NS (NS_PER_MS / 64)
/* Counts of waits are estimates, and are stored in these parts of one. */
#define WAIT_PARTS 1024

enum cell_flag {
	CELL_MERGED = 1 << 0, /* it is spread over the slice that begins at `start_ns` */
	CELL_UNFINISHED = 1 << 1, /* the wait goes on in the thread's next cell */
};

struct cell {
	uint64_t start_ns;
	uint64_t length_ns; /* of a wait; for a merged cell, of its longest */
	uint64_t earlier_ns;
	uint64_t weight; /* stored as 0 where it is the length */
	uint64_t waits; /* that begin in it */
	uint32_t thread, context, waker, holder, flags;
};

struct cell_key {
	uint64_t start_ns, thread_context;
};

DEFINE_MAP(cell_map, struct cell_key, uint32_t);
DEFINE_VECTOR(cells, struct cell);

struct builder {
	struct page *page;
	struct cells cells;
	struct cell_map merged;
	uint64_t slice_ns; /* 0 until there is a need to merge */
	uint64_t long_ns; /* longer waits are not merged */
	size_t limit;
	struct late_holders late_holders;
};

static void builder_deinit(struct builder *builder)
{
	vector_deinit(&builder->cells);
	cell_map_deinit(&builder->merged);
	late_holders_deinit(&builder->late_holders);
}

static void merge(struct builder *builder, struct cell cell)
{
	if (!cell.weight)
		return;
	cell.start_ns -= cell.start_ns % builder->slice_ns;
	bool added;
	struct cell_key key = { cell.start_ns, key_pair(cell.thread, cell.context) };
	uint32_t *index = cell_map_insert(&builder->merged, key, &added);
	if (added) {
		*index = (uint32_t)builder->cells.count;
		vector_push(&builder->cells, { cell.start_ns, .thread = cell.thread,
					       .context = cell.context, .flags = CELL_MERGED });
	}
	struct cell *sum = &builder->cells.items[*index];
	sum->length_ns = MAX(sum->length_ns, cell.earlier_ns + cell.length_ns);
	sum->weight += cell.weight;
	sum->waits += cell.waits;
}

static void add_cell(struct builder *builder, struct cell cell)
{
	bool is_single = !(cell.flags & CELL_MERGED);
	uint64_t slice_ns = builder->slice_ns;
	if (!slice_ns || (is_single && cell.length_ns > MIN(builder->long_ns, slice_ns))) {
		vector_push(&builder->cells, cell);
		return;
	}
	uint64_t room_ns = slice_ns - cell.start_ns % slice_ns;
	if (is_single && cell.length_ns > room_ns && !builder->page->options->weigh_samples) {
		struct cell rest = cell;
		cell.weight =
			MIN(whole_part((double)cell.weight * share_of(room_ns, cell.length_ns)),
			    cell.weight);
		rest.start_ns += room_ns;
		rest.weight -= cell.weight;
		rest.waits = 0;
		merge(builder, rest);
	}
	merge(builder, cell);
}

static int compare_lengths(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* It only ever rises, so what is among the longest at the end was never merged. */
static void raise_long_ns(struct builder *builder)
{
	AUTO(vector_deinit) VECTOR(uint64_t) lengths = { 0 };
	vector_for_each(cell, &builder->cells)
		if (!(cell->flags & CELL_MERGED) && cell->length_ns > builder->long_ns)
			vector_push(&lengths, cell->length_ns);
	vector_sort(&lengths, compare_lengths);
	if (lengths.count > LONG_WAITS_KEPT)
		builder->long_ns = lengths.items[LONG_WAITS_KEPT];
}

static void merge_again(struct builder *builder)
{
	AUTO(vector_deinit) struct cells before = builder->cells;
	builder->cells = (struct cells){ 0 };
	cell_map_deinit(&builder->merged);
	builder->merged = (struct cell_map){ 0 };
	vector_for_each(cell, &before)
		add_cell(builder, *cell);
}

static void make_room(struct builder *builder)
{
	struct time_range span = export_span(builder->page->query);
	uint64_t span_ns = span.to_ns - span.from_ns;
	raise_long_ns(builder);
	if (!builder->slice_ns)
		for (builder->slice_ns = SHORTEST_SLICE_NS;
		     builder->slice_ns < span_ns / FINE_SLICES / 32;)
			builder->slice_ns *= 2;
	for (merge_again(builder); builder->cells.count > builder->limit / 4 * 3;) {
		if (builder->limit < CELLS_MAX && builder->slice_ns >= span_ns / FINE_SLICES / 2) {
			builder->limit = CELLS_MAX;
		} else if (builder->slice_ns > span_ns || builder->slice_ns > UINT64_MAX / 4) {
			/* Only distinct stacks are left, and no figure may lose one. */
			builder->limit *= 2;
		} else {
			builder->slice_ns *= 2;
			merge_again(builder);
		}
	}
}

static void add_sample(struct builder *builder, const struct sample *sample)
{
	struct page *page = builder->page;
	struct context_key key = { sample->stack, sample->labels, sample->lock,
				   (uint32_t)sample->state << 8 | sample->reason };
	const uint32_t *context = context_map_find(&page->contexts, key);
	uint64_t weight = export_sample_weight(page->options, sample);
	/* A context is missing only if the file changed between our two readings of it. */
	if (!context || !weight)
		return;
	struct cell cell = { sample->time_ns, sample->duration_ns, .weight = weight,
			     .thread = numbering_add(&page->threads, sample->thread),
			     .context = *context };
	if (sample->state != STATE_RUNNING) {
		cell.earlier_ns = sample->earlier_ns;
		if (!sample->earlier_ns)
			cell.waits = whole_part(
				WAIT_PARTS * share_of(sample->weight, sample->duration_ns) + 0.5);
		cell.waker = numbering_add(&page->threads, sample->waker);
		cell.holder = numbering_add(&page->threads,
					    late_holders_find(&builder->late_holders, sample));
		cell.flags = sample->flags & SAMPLE_UNFINISHED ? CELL_UNFINISHED : 0;
	}
	add_cell(builder, cell);
	if (builder->cells.count > builder->limit)
		make_room(builder);
}

static int compare_cells(const void *left, const void *right)
{
	const struct cell *a = left, *b = right;
	return COMPARE(a->thread, b->thread)		 ?:
		       COMPARE(a->start_ns, b->start_ns) ?:
							   COMPARE(a->context, b->context);
}

static void add_context_weights(struct page *page, const struct cells *cells)
{
	static const struct document_column columns[] = { { "weight", 0, sizeof(uint64_t) },
							  { 0 } };
	AUTO(mem_free) uint64_t *weights = mem_alloc(page->context_count, sizeof(*weights));
	vector_for_each(cell, cells)
		weights[cell->context] += cell->weight;
	document_add_table(&page->part, "contexts", weights, page->context_count, sizeof(*weights),
			   columns);
}

void page_add_cells(struct page *page)
{
	static const struct document_column columns[] = {
		{ DOCUMENT_COLUMN("thread", struct cell, thread), .is_delta = true },
		{ DOCUMENT_COLUMN("gap", struct cell, start_ns) },
		{ DOCUMENT_COLUMN("length", struct cell, length_ns) },
		{ DOCUMENT_COLUMN("earlier", struct cell, earlier_ns) },
		{ DOCUMENT_COLUMN("waits", struct cell, waits) },
		{ DOCUMENT_COLUMN("waker", struct cell, waker) },
		{ DOCUMENT_COLUMN("holder", struct cell, holder) },
		{ DOCUMENT_COLUMN("flags", struct cell, flags) },
		{ DOCUMENT_COLUMN("context", struct cell, context) },
		{ DOCUMENT_COLUMN("weight", struct cell, weight) },
		{ 0 },
	};
	AUTO(builder_deinit) struct builder builder = { page, .limit = CELLS_WANTED,
							.late_holders.profile =
								page->query->profile };
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, page->query);
	for (const struct sample *sample; (sample = query_reader_next(&reader));)
		add_sample(&builder, sample);
	add_context_weights(page, &builder.cells);

	/* A start is stored as the gap since that of the thread's cell before. */
	vector_sort(&builder.cells, compare_cells);
	for (size_t i = builder.cells.count; i-- > 0;) {
		struct cell *cell = &builder.cells.items[i];
		if (i && cell[-1].thread == cell->thread)
			cell->start_ns -= cell[-1].start_ns;
		if (cell->weight == cell->length_ns)
			cell->weight = 0;
	}
	DOCUMENT_ADD_VECTOR(&page->details, "cells", &builder.cells, columns);
	json_put(page->part.description, "sliceNs", json_count(builder.slice_ns));
	json_put(page->part.description, "waitParts", json_count(WAIT_PARTS));
}
