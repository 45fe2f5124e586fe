/* The results of `stat`, as text, as separated values, and as JSON. */
#ifndef OUTPUT_COUNTS_STAT_H
#define OUTPUT_COUNTS_STAT_H

#include "output/json/json.h"
#include "run/stat/result.h"

void stat_print(FILE *stream, const struct stat_result *result);
void stat_print_interval(FILE *stream, const struct stat_result *interval);

/* In the columns of `perf stat -x`. Takes an interval too, and then puts its time first. */
void stat_print_csv(FILE *stream, const struct stat_result *result, const char *separator);

json_t *stat_json(const struct stat_result *result);
json_t *stat_interval_json(const struct stat_result *interval);

/* "CPU3" or "worker-1234", as perf has them. The caller frees it. */
char *stat_part_name(const struct stat_row *row);

/* The standard error of the mean, as a share of it. */
static inline double stat_spread(const struct moments *runs)
{
	return runs->mean > 0 ? moments_error(runs) / runs->mean : 0;
}

#endif
