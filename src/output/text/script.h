/* One sample after another, in time order, in the layout of `perf script`. */
#ifndef OUTPUT_TEXT_SCRIPT_H
#define OUTPUT_TEXT_SCRIPT_H

#include "analysis/query/query.h"

/* In the order in which they are printed. */
enum script_field {
	SHOW_COMM = 1 << 0,
	SHOW_PID = 1 << 1,
	SHOW_TID = 1 << 2,
	SHOW_CPU = 1 << 3,
	SHOW_TIME = 1 << 4,
	SHOW_PERIOD = 1 << 5,
	SHOW_EVENT = 1 << 6,
	SHOW_TRACE = 1 << 7,
	SHOW_ADDR = 1 << 8,
	SHOW_DATA_SRC = 1 << 9,
	SHOW_WEIGHT = 1 << 10,
	SHOW_IP = 1 << 11,
	SHOW_SYM = 1 << 12,
	SHOW_SYMOFF = 1 << 13,
	SHOW_DSO = 1 << 14,
	SHOW_SRCLINE = 1 << 15,
	SHOW_BRSTACK = 1 << 16,
};

/* In that order. */
#define SCRIPT_FIELD_NAMES                                                                   \
	"comm", "pid", "tid", "cpu", "time", "period", "event", "trace", "addr", "data_src", \
		"weight", "ip", "sym", "symoff", "dso", "srcline", "brstack"

/* Changes to the usual fields. */
struct script_fields {
	unsigned int added, removed;
};

enum script_times { TIMES_OF_CLOCK, TIMES_SINCE_FIRST, TIMES_SINCE_PREVIOUS };

struct script_options {
	struct script_fields fields, tracepoint_fields;
	bool no_stacks; /* one line for each sample */
	bool nanoseconds;
	bool mappings;
	bool as_perf; /* a perf.data's stacks get no marks where frames are missing */
	enum script_times times;
	uint64_t max_stack; /* or 0 */
};

/* Fails, before it prints, if a field was added that no sample has. */
struct error *script_print(FILE *stream, const struct query *query,
			   const struct script_options *options);

#endif
