/* One run of a command with no profiler attached, and what the kernel counted of it. */
#ifndef RUN_COMPARE_TIMED_RUN_H
#define RUN_COMPARE_TIMED_RUN_H

#include "run/stat/plan.h"

struct timed_run {
	struct run_result result;
	struct stat_table counters; /* as `stat` would give them, in `whole` */
};

/*
 * Fills a zeroed `run`. `stdio` is as rerun_begin() gives it. After a signal, which `interrupts`
 * then holds, the results mean nothing.
 */
struct error *timed_run_make(struct timed_run *run, char *const *command, const int stdio[3],
			     struct plan *plan, struct interrupts *interrupts);
void timed_run_deinit(struct timed_run *run);

#endif
