/* The results of `overhead`. */
#ifndef OUTPUT_COUNTS_OVERHEAD_H
#define OUTPUT_COUNTS_OVERHEAD_H

#include "output/json/json.h"
#include "run/overhead/overhead.h"

void overhead_print(FILE *stream, const struct overhead_result *result);
json_t *overhead_json(const struct overhead_result *result);

#endif
