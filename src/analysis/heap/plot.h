/* The size of the heap over time. */
#ifndef ANALYSIS_HEAP_PLOT_H
#define ANALYSIS_HEAP_PLOT_H

#include "analysis/query/query.h"

/* The most that there was in one stretch of time. */
struct heap_column {
	uint64_t heap_bytes; /* estimated */
	uint64_t resident_bytes; /* that no file backs */
};

/*
 * Fills `count` columns, of equal length, that span the query's time range or else the recording.
 * The query may be of any view; of its filter only the time range and --pid count. The columns are
 * all 0 without RECORDING_HEAP.
 */
void heap_plot(const struct query *query, size_t count, struct heap_column *out);

#endif
