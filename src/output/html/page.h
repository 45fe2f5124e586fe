/*
 * What the HTML page is made from. Every rule is applied here: which function bears a sample's self
 * cost, its line, its lock, its resource. The page only filters by thread and time, and adds up.
 *
 * A cell is a sample, or several that were merged. It refers to a context, which is all that the
 * samples have in common but their thread and time. A context refers to nodes of the call tree.
 */
#ifndef OUTPUT_HTML_PAGE_H
#define OUTPUT_HTML_PAGE_H

#include "analysis/summary/summary.h"
#include "analysis/waits/hold_log.h"
#include "output/export/export.h"
#include "output/html/document.h"

/* Numbers the things that the page uses, in the order of their first use. */
struct numbering {
	struct id_list originals;
	struct index_map numbers;
};

uint32_t numbering_add(struct numbering *numbering, uint32_t original);
void numbering_deinit(struct numbering *numbering);

/* A line of source, or only a function where `line` is 0. */
struct page_line {
	uint32_t function; /* the query's: the one that holds the code */
	uint32_t inlined; /* the function whose line it is; `function`, unless that was inlined */
	uint32_t file; /* string */
	uint32_t line;
};

DEFINE_MAP(page_line_map, struct page_line, uint32_t);

struct context_key {
	uint32_t stack, labels, lock, state_reason;
};

DEFINE_MAP(context_map, struct context_key, uint32_t);

struct page {
	const struct query *query; /* with waits, if there are any */
	const struct export_options *options;
	struct document_part part; /* enough for the flame graph and the table of functions */
	struct document_part details;
	struct lock_list locks;
	struct hold_log holds;
	struct context_map contexts; /* the number of each kind of sample's context */
	size_t context_count;
	struct index_map chains; /* the number of the chain of each stack that the locks list */

	struct numbering threads; /* 0 is no thread */
	struct numbering functions;
	struct string_table texts; /* labels' values */
	VECTOR(struct page_line) lines;
	VECTOR(uint64_t) line_weights;
	struct page_line_map line_numbers;
};

/* Borrows the query and the options. */
struct error *page_init(struct page *page, const struct query *query,
			const struct export_options *options);
/* Also accepts a zeroed one. */
void page_deinit(struct page *page);

/* Adds `weight` to the line's, which decides whether its source is quoted. */
uint32_t page_line_number(struct page *page, struct page_line line, uint64_t weight);

/* Each of these adds tables to `part` or `details`. page_init() calls them. */

/* contexts.c: "tree", "chains" and "contexts". `groups` are by lock and labels. */
void page_add_contexts(struct page *page, const struct group_list *groups);
/* cells.c: "cells", by thread and time, and the weights of the contexts. */
void page_add_cells(struct page *page);
/* waits.c: the locks and their "holds"; the "path". */
void page_add_locks(struct page *page);
void page_add_path(struct page *page);
/* names.c: all that the others have numbered. */
void page_add_names(struct page *page);

/* overview.c: what only the first part of a page has. `asked` is the user's own filter. */
struct error *page_add_overview(struct page *page, const struct query_filter *asked);

#endif
