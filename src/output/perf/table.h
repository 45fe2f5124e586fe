/* The table in the layout of `perf report --stdio`, for the scripts that parse that. */
#ifndef OUTPUT_PERF_TABLE_H
#define OUTPUT_PERF_TABLE_H

#include "output/text/graph.h"

enum column_kind { COLUMN_CHILDREN, COLUMN_OVERHEAD, COLUMN_SAMPLES, COLUMN_PERIOD, COLUMN_KEY };

/* In that order. */
#define COLUMN_NAMES "overhead_children", "overhead", "sample", "period"

struct perf_table_options {
	/* The keys come in the table's order. Those of its keys that have no column tell no line
	 * apart. */
	VECTOR(enum column_kind) columns;
	const char *separator; /* or NULL */
	bool children; /* functions without a cost of their own get lines, and graphs are of totals
			*/
	bool quiet; /* no comments */
	bool hierarchy; /* each key on a line of its own, under the one before */
	bool group; /* the events side by side, and not one after the other */
	bool by_weight; /* a sample counts as its local_weight, which is a key */
	double least_percent;
	struct graph_options graph;
};

/* The event must be one of the table's keys. */
void perf_table_print(FILE *stream, const struct table *table,
		      const struct perf_table_options *options);

#endif
