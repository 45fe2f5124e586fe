/* The figures of `stat -M` and `--topdown`: each is one sum of counts over another. */
#ifndef RUN_STAT_METRICS_H
#define RUN_STAT_METRICS_H

#include "base/text.h"
#include "event/event.h"
#include "run/stat/result.h"

/*
 * Appends to `metrics` those that `names` name, singly or by group, and to `events` what they need
 * and it lacks. One whose events this machine does not know is appended with that reason.
 */
struct error *metrics_plan(const struct text_list *names, struct event_list *events,
			   struct stat_metrics *metrics);

/* Gives each its value, or the reason that it has none. */
void metrics_compute(struct stat_metrics *metrics, const struct stat_table *table, double wall_ns);

void metrics_deinit(struct stat_metrics *metrics);

#endif
