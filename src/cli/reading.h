/* What the commands that read a recording share: their options, and opening it. */
#ifndef CLI_READING_H
#define CLI_READING_H

#include "analysis/query/query.h"
#include "cli/command.h"
#include "load/load.h"

struct reading_options {
	struct load_options load;
	struct query_filter filter;
};

/* As refuse_operands(), and points whoever names a file to -i. */
struct error *reading_refuse_operands(char **operands);

void reading_options_deinit(struct reading_options *options);

option_parser parse_view; /* struct query_filter */

/* Both fill a struct reading_options. The second is the first without -i and --dir. */
extern const struct cli_option reading_option_table[];
#define READING_FILTER_TABLE (reading_option_table + 2)

/* The group for a command whose arguments, a `type`, hold a struct reading_options as `member`. */
#define READING_GROUP(type, member)                                     \
	{                                                               \
		"Reading", reading_option_table, offsetof(type, member) \
	}

/* A zeroed one may be closed: AUTO(reading_close) struct reading reading = { 0 }; */
struct reading {
	const char *path;
	struct profile *profile;
	struct query *query;
};

/* Warnings go to the terminal. Borrows the lists in `options`, of which it may be a copy. */
struct error *reading_open(const struct reading_options *options, struct reading *reading);
/* Fails if `output`, as -o names it, is the recording or one of its binaries or sources. */
struct error *reading_protect(const struct reading *reading, const char *output);
void reading_close(struct reading *reading);

#endif
