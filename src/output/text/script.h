/* One sample after another, in time order, in the layout of `perf script`. */
#ifndef OUTPUT_TEXT_SCRIPT_H
#define OUTPUT_TEXT_SCRIPT_H

#include "analysis/query/query.h"

struct script_options {
	bool no_stacks; /* one line for each sample */
	bool nanoseconds;
};

void script_print(FILE *stream, const struct query *query, const struct script_options *options);

#endif
