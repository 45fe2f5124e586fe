/*
 * perf's spellings, in tables that --help leaves out. Each option of perf's is one of three kinds:
 * it sets what an option of ours sets, it asks for what hotwait does anyway, or it is refused.
 */
#ifndef CLI_PERF_OPTIONS_H
#define CLI_PERF_OPTIONS_H

#include "cli/values.h"

/* Its effect is there without asking, or it only tunes how perf itself works. */
#define ACCEPTED(letter, name, value)              \
	{                                          \
		letter, name, value, parse_ignored \
	}
/* It is refused before any value is looked at. */
#define REFUSED(letter, name, nearest)                                \
	{                                                             \
		letter, name, "[]", parse_ignored, .instead = nearest \
	}

/* These fill a struct recording_options: for record and stat, and for record alone. */
extern const struct cli_option perf_watching_options[];
extern const struct cli_option perf_record_options[];
/* A struct stat_options. */
extern const struct cli_option perf_stat_options[];
/* A struct reading_options, for report and script. */
extern const struct cli_option perf_reading_options[];
/* These fill nothing. */
extern const struct cli_option perf_script_options[], perf_annotate_options[];

#endif
