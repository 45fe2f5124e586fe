/* `report --json`. */
#ifndef OUTPUT_JSON_REPORT_H
#define OUTPUT_JSON_REPORT_H

#include "analysis/summary/summary.h"
#include "analysis/tables/table.h"
#include "output/json/json.h"

/* `summary` is of the whole recording. */
json_t *report_json(const struct table *table, const struct summary *summary);
json_t *summary_json(const struct summary *summary);

/* The parts that those two share. */
json_t *recording_json(const struct summary *summary);
json_t *findings_json(const struct summary *summary);

#endif
