/*
 * The counts of each thread of a command that we started. Inherited counters give only sums, but
 * the kernel can report what each thread adds to them as it exits.
 */
#ifndef RUN_STAT_OFFSPRING_H
#define RUN_STAT_OFFSPRING_H

#include "run/stat/counters.h"
#include "run/stat/feed.h"

struct offspring;

/* For `prepare` in struct counters. */
void offspring_prepare(struct perf_event_attr *attr);

/* The counters are open on our child, spread over the CPUs, and outlive it. */
struct error *offspring_create(const struct counters *counters, struct offspring **out);
void offspring_destroy(struct offspring *offspring);

struct feed *offspring_feed(struct offspring *offspring);

/*
 * Adds a row for each thread that has exited. The main thread's comes first, and gets what is left
 * of `totals`, which has a reading for each id. An error is a warning: the totals hold.
 */
struct error *offspring_fill(struct offspring *offspring, const struct counter_reading *totals,
			     struct stat_table *table);

#endif
