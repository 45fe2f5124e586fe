/* From the readings of one run, or one interval, to the counts of a table. */
#ifndef RUN_STAT_TALLY_H
#define RUN_STAT_TALLY_H

#include <sys/resource.h>

#include "run/stat/counters.h"

/* A row for each of the scope's CPUs or threads. */
void tally_add_rows(const struct scope *scope, struct stat_table *table);

/*
 * Adds `readings`, as counters_read() gives them, to the whole, and to the rows if there is one
 * for each place.
 */
void tally_readings(const struct counters *counters, const struct counter_reading *readings,
		    struct stat_table *table);

/*
 * Takes what perf events could not give from the kernel's accounting of our child, if it is there.
 */
void tally_usage(const struct plan *plan, const struct target_result *ended,
		 struct stat_table *table);

#endif
