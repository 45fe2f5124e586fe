/* The options that say where sources are. */
#ifndef CLI_SOURCE_OPTIONS_H
#define CLI_SOURCE_OPTIONS_H

#include "annotate/files.h"
#include "base/folder.h"
#include "cli/reading.h"

/* Fills a struct file_search. */
extern const struct cli_option source_option_table[];

#define SOURCE_GROUP(type, member)                                             \
	{                                                                      \
		"Finding sources", source_option_table, offsetof(type, member) \
	}

/*
 * Like reading_open(), but unpacks an archive's files, and points `search` at them or at --symfs.
 */
struct error *reading_open_with_files(const struct reading_options *options,
				      struct reading *reading, struct private_folder *files,
				      struct file_search *search);

#endif
