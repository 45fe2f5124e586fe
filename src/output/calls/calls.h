/* What `hotwait calls` prints. */
#ifndef OUTPUT_CALLS_CALLS_H
#define OUTPUT_CALLS_CALLS_H

#include "analysis/calls/calls.h"
#include "output/json/json.h"

/* Unless `all`, only the first few sets, calls and causes. */
void calls_print(FILE *stream, const struct call_reports *reports, bool all);

/* The array that --json prints as `calls`. */
json_t *calls_json(const struct call_reports *reports);

#endif
