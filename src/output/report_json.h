/* `report --json`. */
#ifndef OUTPUT_REPORT_JSON_H
#define OUTPUT_REPORT_JSON_H

#include "analysis/summary.h"
#include "analysis/table.h"
#include "output/json.h"

/* `summary` is of the whole recording. */
json_t *report_json(const struct table *table, const struct summary *summary);

#endif
