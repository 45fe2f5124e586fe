/* The flat table with its call graphs, as text. */
#ifndef OUTPUT_TEXT_REPORT_H
#define OUTPUT_TEXT_REPORT_H

#include "output/text/graph.h"
#include "output/text/style.h"

enum report_totals {
	TOTALS_BESIDE, /* by self cost, with a column of totals */
	TOTALS_FIRST, /* by total: --children */
	TOTALS_NONE, /* --no-children */
};

struct report_options {
	enum report_totals totals;
	struct graph_options graph;
	bool sample_counts;
	double least_percent;
};

/*
 * The table must be sorted as `totals` says. `summary`, unless NULL, gives findings and idle time.
 */
void report_print(FILE *stream, const struct table *table, const struct summary *summary,
		  const struct report_options *options, const struct text_style *style);

#endif
