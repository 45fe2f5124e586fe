/* The steps of summary_create(), in order. `groups` are gathered by thread and lock. */
#ifndef ANALYSIS_SUMMARY_PARTS_H
#define ANALYSIS_SUMMARY_PARTS_H

#include "analysis/summary.h"

void summary_add_running(struct summary *summary, const struct group_list *groups);
void summary_add_blocked(struct summary *summary, const struct group_list *groups);
void summary_add_findings(struct summary *summary);

#endif
