/* The events that `list` has found. */
#ifndef OUTPUT_COUNTS_LIST_H
#define OUTPUT_COUNTS_LIST_H

#include "output/json/json.h"
#include "output/text/style.h"
#include "run/machine/event_search.h"

/* Those that do not open get a line each only with `all`; else one line for each reason. */
void found_events_print(FILE *stream, const struct found_events *found, bool all,
			const struct text_style *style);
json_t *found_events_json(const struct found_events *found, bool all);

#endif
