/* The options of the commands that record. */
#ifndef CLI_RECORD_OPTIONS_H
#define CLI_RECORD_OPTIONS_H

#include "cli/command.h"
#include "run/session/recording.h"

option_parser parse_capture_method; /* enum capture_method */

/* All fill a struct recording_options. */
extern const struct cli_option watching_option_table[];
extern const struct cli_option duration_option_table[];
extern const struct cli_option sampling_option_table[];

/* The groups for a command whose arguments, a `type`, hold those options as `member`. */
#define WATCHING_GROUP(type, member)                                           \
	{                                                                      \
		"What to watch", watching_option_table, offsetof(type, member) \
	}
#define DURATION_GROUP(type, member)                                \
	{                                                           \
		NULL, duration_option_table, offsetof(type, member) \
	}
#define SAMPLING_GROUP(type, member)                                           \
	{                                                                      \
		"How to sample", sampling_option_table, offsetof(type, member) \
	}

/* Checks what was parsed, and adds the command and the terminal. */
struct error *record_options_complete(struct recording_options *options, char **operands);
void record_options_deinit(struct recording_options *options);

#endif
