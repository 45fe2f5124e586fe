/* The terminal browser, on a finished recording or on one that is still being written. */
#ifndef OUTPUT_BROWSER_BROWSER_H
#define OUTPUT_BROWSER_BROWSER_H

#include "analysis/query/query.h"
#include "annotate/annotate.h"
#include "output/browser/screen.h"

struct browser_options {
	struct profile *profile;
	const struct query_filter *filter;
	struct annotate_options annotate;
	bool colour;
	/* For a recording that grows: how often to look, and what is readable once it has ended. */
	uint64_t refresh_ns;
	int ended_fd;
};

/*
 * Runs until the user quits, or a signal says to: `*signal` is then that signal, and else 0. Other
 * threads must have all signals blocked.
 */
struct error *browser_run(const struct browser_options *options, int *signal);

#endif
