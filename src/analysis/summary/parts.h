/* The steps of summary_create(), in order. `groups` are gathered by thread and lock. */
#ifndef ANALYSIS_SUMMARY_PARTS_H
#define ANALYSIS_SUMMARY_PARTS_H

#include "analysis/summary/summary.h"
#include "base/clock.h"

void summary_add_running(struct summary *summary, const struct group_list *groups);
void summary_add_blocked(struct summary *summary, const struct group_list *groups);
void summary_add_commands(struct summary *summary);
void summary_add_findings(struct summary *summary);

/* The share from which a trouble is worth a line. */
#define NOTABLE 0.05
/* Below this, a share of the time is the noise of starting a process. */
#define NOTABLE_NS (10 * NS_PER_MS)

/* Each check writes its finding's text, or nothing. It returns whether the finding matters here. */
typedef bool finding_check(struct summary *summary, struct buffer *text);

/* The checks that are about the program, rather than about the recording. */
finding_check check_deadlock, check_stuck, check_stalls, check_cpu_throttled, check_memory_growth;
finding_check check_lock_contention, check_mostly_waiting, check_cpu_starved,
	check_startup_dominates;

#endif
