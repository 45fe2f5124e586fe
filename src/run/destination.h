/*
 * The file that a new recording goes to. Nothing that was at its path is touched until the
 * recording is really under way, and then the previous one becomes PATH.old.
 */
#ifndef RUN_DESTINATION_H
#define RUN_DESTINATION_H

#include "base/draft.h"

struct destination {
	const char *path;
	int fd; /* seekable, readable, and private to its owner */
	struct draft draft; /* owns `fd`, unless there is a stream */
	int stream_fd; /* where `path` is a device or a pipe, which gets a copy at the end; or -1 */
	bool published, kept_previous;
};

/* Fails if `path` is our standard output or error, to which `owner` writes too. */
struct error *destination_refuse_shared(const char *path, const char *owner);

/* A `path` of "-" is standard output. */
struct error *destination_init(struct destination *destination, const char *path);
/* Removes a file that was never published. Also accepts a zeroed one. */
void destination_deinit(struct destination *destination);

/* Gives the file its name. Writing may go on. */
struct error *destination_publish(struct destination *destination);
/* After the last write. */
struct error *destination_complete(struct destination *destination);

/* For any file that -o names and that cannot be written. */
RETURNS_ERROR struct error *destination_error(int errnum, const char *path);

#endif
