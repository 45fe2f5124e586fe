/*
 * What the HTML page is made from. The page filters and adds up for itself, so it gets every
 * sample, merged with those that fall in the same slice of time and are alike in all else.
 */
#ifndef OUTPUT_HTML_PAGE_H
#define OUTPUT_HTML_PAGE_H

#include "analysis/summary/summary.h"
#include "output/export/export.h"

/* Numbers the things that the page uses, in the order of their first use. */
struct numbering {
	struct id_list originals;
	struct index_map numbers;
};

uint32_t numbering_add(struct numbering *numbering, uint32_t original);
void numbering_deinit(struct numbering *numbering);

/* A line of source, or only a function where `line` is 0. */
struct page_line {
	uint32_t function; /* the query's */
	uint32_t file; /* string */
	uint32_t line;
};

DEFINE_MAP(page_line_map, struct page_line, uint32_t);

/* The columns of a cell but its weight, in the order that page/data.js reads them. */
enum cell_column {
	CELL_FIRST, /* slice */
	CELL_SPAN, /* the number of slices over which its weight is evenly spread */
	CELL_THREAD,
	CELL_NODE, /* of the call tree, in preorder */
	CELL_OWNER, /* the function whose self cost it is, as in the text report */
	CELL_LINE,
	CELL_LOCK, /* a place in `locks`, plus one; or 0 */
	CELL_STATE,
	CELL_REASON,
	CELL_COLUMNS
};

struct cell {
	uint32_t of[CELL_COLUMNS];
	uint64_t weight;
};

struct page {
	const struct query *query; /* with waits, if there are any */
	const struct export_options *options;
	struct calltree tree;
	struct summary *summary;
	const struct lock_list *locks; /* the summary's, or none */
	uint64_t start_ns, slice_ns;
	uint32_t slice_count;
	VECTOR(struct cell) cells;
	uint64_t running_samples, running_weight;

	struct numbering threads, functions;
	VECTOR(struct page_line) lines;
	VECTOR(uint64_t) line_weights;
	struct page_line_map line_numbers;
};

/* Borrows the query and the options. */
struct error *page_init(struct page *page, const struct query *query,
			const struct export_options *options);
/* Also accepts a zeroed one. */
void page_deinit(struct page *page);

uint32_t page_line_number(struct page *page, struct call call);

/*
 * Appends the tree and the cells as columns of LEB128 numbers: for each node in preorder, how many
 * levels its parent lies above the node before it; each node's function; then each column of the
 * cells, and their weights.
 */
void page_append_numbers(struct page *page, struct buffer *out);
/*
 * All the rest. Call it after page_append_numbers(), which numbers the tree's functions. `asked` is
 * the filter before it was widened.
 */
void page_describe(struct page *page, const struct query_filter *asked, json_t *out);

#endif
