/* Where a binary's debug information may be. */
#ifndef SYMBOL_DEBUG_SEARCH_H
#define SYMBOL_DEBUG_SEARCH_H

#include "base/notify.h"

/*
 * The roots are tried in this order: `symfs`, `root_fd`, our own. A file is used only if its build
 * id or checksum matches, so a search never names one binary's addresses from another's tables.
 */
struct debug_search {
	const char *path; /* of the binary, as its process saw it; may be NULL */
	const char *symfs; /* a folder that stands for the root, or NULL */
	int root_fd; /* the process's root folder, or -1 where it is ours */
	struct debuginfod *debuginfod; /* the last resort, or NULL: see symbol/debuginfod.h */
	const struct notifier *notifier; /* may be NULL */
};

#endif
