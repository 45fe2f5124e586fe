/* Opens whatever the user names as a profile. */
#ifndef LOAD_LOAD_H
#define LOAD_LOAD_H

#include <sys/stat.h>

#include "base/folder.h"
#include "base/notify.h"
#include "profile/profile.h"

struct load_options {
	const char *path; /* "-" for standard input; NULL for hotwait.data, else perf.data */
	const char *symfs; /* a folder under which to look for binaries, or NULL */
	uint64_t since_ns,
		until_ns; /* since 1970, or 0: in a folder, what lies outside is skipped */
	bool force; /* read a file that another user owns */
	bool no_lines; /* in a perf.data, name functions only: no lines, no inlined calls */
	bool no_lines_in_chains; /* the same, as perf does, unless it has copies of stacks */
	bool no_demangle; /* functions go by their symbols */
	uint64_t max_stack; /* the frames to keep of each stack, or 0 for all */
	struct private_folder *files; /* zeroed, to receive the files of an archive; or NULL */
	const struct notifier *notifier; /* or NULL */
};

/* The file that profile_load() reads. */
const char *load_path(const struct load_options *options);

/* A profile names files for us to open and parse, so a stranger's is read only on request. */
struct error *load_check_owner(const struct load_options *options, const struct stat *status);

/* Forgets who built the code, unless root recorded into this very file: anyone could claim root. */
void load_doubt_authors(const struct load_options *options, struct profile *profile);

/* Gives the recording as a file of our own format: an anonymous one, if it had to be made. */
struct error *load_recording(const struct load_options *options, int *fd);

struct perfdata;
/* Sets `perfdata` for a file of perf's, of which only the header has been read; else `profile`. */
struct error *load_without_import(const struct load_options *options, struct perfdata **perfdata,
				  struct profile **profile);

/* A file that is cut off or damaged part of the way opens with a warning, and `damage` set. */
struct error *profile_load(const struct load_options *options, struct profile **out);

#endif
