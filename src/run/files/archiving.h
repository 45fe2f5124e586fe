/* Gathers what a recording names into an archive (load/archive.h). */
#ifndef RUN_FILES_ARCHIVING_H
#define RUN_FILES_ARCHIVING_H

#include "annotate/files.h"
#include "base/notify.h"

struct archive_options {
	struct file_search search;
	bool no_sources;
	const struct notifier *notifier; /* told of each binary that is missing or has changed */
};

struct archive_contents {
	size_t binaries, debug_files, sources;
	size_t missing_sources;
};

/* The caller checks `stream` for failed writes. */
struct error *archive_write(FILE *stream, const struct profile *profile,
			    const struct archive_options *options,
			    struct archive_contents *contents);

#endif
