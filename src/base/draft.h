/*
 * A file that is being written, and takes the place of another only when it is published. Where the
 * file system allows, it has no name until then, so a process that is killed leaves nothing behind.
 */
#ifndef BASE_DRAFT_H
#define BASE_DRAFT_H

#include "base/error.h"

/* A zeroed one is none. */
struct draft {
	char *path;
	int fd; /* readable too, and private to its owner */
	char *interim_path; /* its name until it is published, if it has one */
};

/* Errors say "cannot write PATH". */
struct error *draft_init(struct draft *draft, const char *path);
/* Removes it, unless it was published. */
void draft_deinit(struct draft *draft);

/*
 * Gives it its path; writing may go on. What was there is replaced, or renamed to `old_path` if
 * that is not NULL.
 */
struct error *draft_publish(struct draft *draft, const char *old_path);

#endif
