/* The table of the regions that a command marks with libhotwait. */
#ifndef RUN_STAT_REGIONS_H
#define RUN_STAT_REGIONS_H

#include "capture/region/watch.h"
#include "run/stat/plan.h"

/*
 * Chooses what each thread is to count, gives `table` those events, and shares the memory. They
 * are the user's if `chosen`, else a few that leave the command's own counters room. Where the
 * plan takes several runs the PMU is full, and they are software events only.
 */
struct error *regions_watch(const struct plan *plan, bool chosen, struct stat_table *table,
			    struct region_watch *watch);

/* Adds the rows, each parent ahead of its children, as means over `runs`. */
void regions_fill(const struct region_watch *watch, uint64_t runs, const struct notifier *notifier,
		  struct stat_table *table);

#endif
