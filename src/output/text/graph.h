/* The call graphs under the rows of the text report, drawn as perf draws them. */
#ifndef OUTPUT_TEXT_GRAPH_H
#define OUTPUT_TEXT_GRAPH_H

#include "analysis/tables/table.h"

enum graph_kind {
	GRAPH_ABSOLUTE, /* shares of the whole */
	GRAPH_FRACTAL, /* shares of the parent */
	GRAPH_FLAT, /* each chain in full */
	GRAPH_FOLDED, /* each chain on one line */
	GRAPH_NONE,
};

enum graph_order {
	ORDER_DEFAULT, /* caller for totals, callee for self costs */
	ORDER_CALLER, /* callers above their callees */
	ORDER_CALLEE,
};

/* What a folded chain begins with. */
enum graph_value { VALUE_PERCENT, VALUE_PERIOD, VALUE_COUNT };

struct graph_options {
	enum graph_kind kind;
	enum graph_order order;
	double least_percent;
	enum graph_value value;
};

#define GRAPH_LEAST_PERCENT 0.5

/* Keeps the trees that several rows share. Set the first four members, and zero the rest. */
struct graph_printer {
	FILE *stream;
	const struct table *table;
	struct graph_options options;
	bool of_totals; /* explain each row's total rather than its self cost */
	struct index_map tree_of_context;
	VECTOR(struct calltree) trees;
};

void graph_printer_deinit(struct graph_printer *printer);

/* `whole` is what the row's shares are of. */
void graph_print(struct graph_printer *printer, const struct row *row, struct cost whole);

#endif
