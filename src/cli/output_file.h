/*
 * Where -o FILE sends a command's output. A file that is there is replaced only once the new one is
 * whole, and a recording, an archive or a binary is never replaced.
 */
#ifndef CLI_OUTPUT_FILE_H
#define CLI_OUTPUT_FILE_H

#include "base/draft.h"

struct output_file {
	FILE *stream;
	char *path; /* NULL for standard output */
	struct draft draft; /* none for a device or a pipe, which is written directly */
};

/* A `path` of NULL or "-" is standard output. */
struct error *output_file_open(struct output_file *file, const char *path);
/* The same for an archive, which only its owner may read, and which may replace another. */
struct error *output_file_open_archive(struct output_file *file, const char *path);
/* Adds to the end of a file, in place. */
struct error *output_file_append(struct output_file *file, const char *path);
/* Gives the file its name at once, for what is to be read while it is written. */
struct error *output_file_publish(struct output_file *file);
/* Reports any write that failed, and otherwise gives the file its name. */
struct error *output_file_commit(struct output_file *file);
/* Removes a file that was not committed. Also accepts a zeroed one. */
void output_file_close(struct output_file *file);

/* Fails if the shell has made such a file our standard output, as `>>` does. */
struct error *output_file_check_stdout(void);

#endif
