/* What `diff` and `compare` share: the ways to show a comparison, and the exit status for it. */
#ifndef CLI_VERDICT_H
#define CLI_VERDICT_H

#include "analysis/compare/comparison.h"
#include "cli/command.h"
#include "cli/output_file.h"

struct verdict_options {
	const char *output, *svg;
	bool json, all;
	bool has_limit;
	double limit_percent;
};

/* Fills a struct verdict_options. */
extern const struct cli_option verdict_option_table[];

/* Opened before the work, so that a path that cannot be written costs none. */
struct verdict_files {
	struct output_file report, graph;
};

struct error *verdict_files_open(struct verdict_files *files,
				 const struct verdict_options *options);
/* Also accepts a zeroed one. */
void verdict_files_close(struct verdict_files *files);

/*
 * Writes the files. Past the limit, it sets `status` and returns an error that says so. A
 * comparison that cannot be judged against the limit is an error too.
 */
struct error *verdict_deliver(struct comparison *comparison, const struct verdict_options *options,
			      struct verdict_files *files, int *status);

#endif
