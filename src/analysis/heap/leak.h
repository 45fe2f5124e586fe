/* Tells a leak, which keeps growing, from a table that was built once and never freed. */
#ifndef ANALYSIS_HEAP_LEAK_H
#define ANALYSIS_HEAP_LEAK_H

#include "analysis/query/query.h"

/* What one function allocated for one caller, in one process. */
struct heap_leak {
	uint64_t bytes; /* that were live at the end; 0 if there is no leak */
	uint64_t life_ns; /* of the process */
	struct call site; /* see stack_site() */
	uint32_t caller; /* or FUNCTION_UNKNOWN */
};

/* The largest, of those that are a notable part of the peak. The query is of the leaked view. */
struct heap_leak heap_leak_find(const struct query *query, uint64_t peak_bytes);

/* The text of the finding. */
void heap_leak_describe(const struct heap_leak *leak, const struct function_table *functions,
			struct buffer *out);

#endif
