/* `report --json`. */
#ifndef OUTPUT_JSON_REPORT_H
#define OUTPUT_JSON_REPORT_H

#include "analysis/summary/summary.h"
#include "analysis/tables/table.h"
#include "output/json/json.h"

/* `summary` is of the whole recording. */
json_t *report_json(const struct table *table, const struct summary *summary);

#endif
