/* Counting events over a command, or over what already runs. */
#ifndef RUN_STAT_STAT_H
#define RUN_STAT_STAT_H

#include "run/session/recording.h"
#include "run/stat/result.h"

/* Zeroed options are the defaults. */
struct stat_options {
	/*
	 * The command, whom to watch, the events, `repeat` and `duration_ns`. Needs `interrupts`.
	 */
	struct recording_options watch;
	unsigned int detail; /* how many more sets of cache events to add, up to 3 */
	bool exact;
	enum stat_split split;
	struct text_list syscalls; /* names, numbers or shell patterns */
	struct text_list metrics; /* names of metrics, or of their groups */
	bool no_events; /* only the times are wanted */
	bool lists_runs;
	const char *before_run, *after_run; /* shell commands, or NULL */

	uint64_t interval_ns;
	uint64_t interval_count; /* after which the run is ended; or 0 */
	/* Gets the counts of each interval as it ends. */
	void (*report_interval)(void *context, const struct stat_result *interval);
	void *context;
};

/*
 * Fills a zeroed result, which has to be deinitialized whatever happens. Where the command could
 * not be started, it has the exit status for that.
 */
struct error *stat_run(const struct stat_options *options, struct stat_result *result);

#endif
