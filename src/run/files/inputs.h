/* What a command reads, and so must not write, under whichever name. */
#ifndef RUN_FILES_INPUTS_H
#define RUN_FILES_INPUTS_H

#include <sys/stat.h>

#include "profile/profile.h"

/* Each may be NULL. */
struct inputs {
	const char *path; /* a file; a folder with the files in it; or "-" for standard input */
	char *const
		*command; /* its program, the files that its words name, and its standard input */
	const struct profile *profile; /* its binaries, debug files and sources */
};

bool inputs_include(const struct inputs *inputs, const struct stat *file);
/* Fails if `output` is a regular file among them. NULL and "-" are standard output. */
struct error *inputs_protect(const struct inputs *inputs, const char *output);
/* The same for a command that is one line for a shell. */
struct error *inputs_protect_from_line(const char *line, const char *output);

/* What a file holds, going by its first bytes. */
enum content {
	CONTENT_NONE,
	CONTENT_RECORDING, /* ours or perf's */
	CONTENT_ARCHIVE,
	CONTENT_BINARY,
	CONTENT_OTHER,
	CONTENT_UNREADABLE,
};

/* `fd` is a regular file, open in any way or with O_PATH; `path` is its name, or "". */
enum content content_of(int fd, const char *path);

#endif
