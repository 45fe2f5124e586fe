/*
 * The flat table: one row for each distinct value of the sort keys.
 *
 * A sample's self cost goes to the function that holds its code, as perf has it; an inlined call
 * has only a total. A wait's goes to its innermost function outside the kernel, since every wait
 * ends in the scheduler. --dso and --symbol choose rows, and leave the table's whole as it is.
 */
#ifndef ANALYSIS_TABLES_TABLE_H
#define ANALYSIS_TABLES_TABLE_H

#include "analysis/query/dimension.h"
#include "analysis/tables/calltree.h"

#define SORT_KEYS_MAX 12
#define SORT_DEFAULT "comm,dso,symbol"

struct sort_keys {
	struct sort_key items[SORT_KEYS_MAX];
	size_t count;
};

/* From "comm,dso,symbol". Any other word must name a field of a tracepoint in the profile. */
struct error *sort_keys_parse(const char *text, const struct profile *profile,
			      struct sort_keys *out);
bool sort_keys_have(const struct sort_keys *keys, enum sort_kind kind);

static inline bool sort_kind_is_number(enum sort_kind kind)
{
	return dimension_of(kind).number;
}

struct row {
	uint32_t context; /* the same for rows that differ only in dso, symbol and srcline */
	uint32_t function; /* one of those merged in it */
	uint32_t file, line; /* with the srcline key */
	uint32_t id; /* its place before any sorting */
	struct cost self;
	struct cost total; /* recursion counted once */
	struct wait_count waits; /* behind `self` */
	double variance; /* of `self`, in a heap view */
};

/* Borrows the query. */
struct table {
	VECTOR_FIELDS(struct row); /* by falling self, then total, until table_sort_by_total() */
	const struct query *query;
	struct sort_keys keys;
	struct group_list groups; /* with the weight and the samples of the whole */
	struct table_index *index;
};

void table_init(struct table *table, const struct query *query, const struct sort_keys *keys);
/* Of a copy of `groups`, which must have been gathered by what the keys need. */
void table_init_from(struct table *table, const struct query *query, const struct sort_keys *keys,
		     const struct group_list *groups);
void table_deinit(struct table *table);

void table_sort_by_total(struct table *table);

/* A row's value for key number `key`, as text. Valid for as long as the table. */
const char *table_text(const struct table *table, const struct row *row, size_t key);
/* The same for a key whose kind is a number. CPU_UNKNOWN where the CPU is not known. */
uint32_t table_number(const struct table *table, const struct row *row, size_t key);
/* The first group that shares the row's context: its event, say. */
const struct group *table_context(const struct table *table, const struct row *row);

/* Makes the tree of the samples behind the row's self cost. */
void table_self_tree(const struct table *table, const struct row *row, struct calltree *out);
/* Makes the tree of all the samples in the row's context. */
void table_context_tree(const struct table *table, const struct row *row, struct calltree *out);
/* All that runs in or under the functions that are merged in the row. `out` is overwritten. */
void table_row_branch(const struct table *table, const struct row *row, const struct calltree *tree,
		      struct branch *out);

#endif
