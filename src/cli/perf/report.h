/* The part of `report` that is there for perf's users: its options, and its layout of the table. */
#ifndef CLI_PERF_REPORT_H
#define CLI_PERF_REPORT_H

#include "cli/reading.h"
#include "output/perf/table.h"
#include "output/text/report.h"

struct perf_report {
	struct perf_table_options table;
	const char *fields;
	bool header, header_only, inverted, no_graph, mem_mode, periods;
	struct buffer sort; /* the keys alone */
};

extern const struct cli_option perf_report_options[]; /* struct perf_report */

option_parser parse_graph_options; /* struct graph_options */

/* Takes perf's columns out of `*sort`, which may be NULL, and leaves it with the keys. */
struct error *perf_report_take_columns(struct perf_report *perf, const char **sort);
/* Whether any option was given that only perf's layout has. */
bool perf_report_is_wanted(const struct perf_report *perf, const struct report_options *report);

/* Replaces the reading's query. `report->graph` counts only with `has_graph`. */
struct error *perf_report_print(struct perf_report *perf, struct reading *reading, const char *sort,
				const struct report_options *report, bool has_graph);
void perf_report_deinit(struct perf_report *perf);

#endif
