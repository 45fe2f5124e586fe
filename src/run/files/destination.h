/*
 * The file that a new recording goes to. Its name is claimed at once, so that no other run takes
 * it. Nothing that was at its path is touched until the recording is really under way, and then the
 * previous one becomes PATH.old.
 */
#ifndef RUN_FILES_DESTINATION_H
#define RUN_FILES_DESTINATION_H

#include "base/draft.h"
#include "base/notify.h"
#include "run/files/inputs.h"

#define DESTINATION_DEFAULT "hotwait.data"

struct destination {
	char *path;
	struct inputs inputs;
	const struct notifier *notifier;
	int claim_fd; /* its folder, with locks that stand for its names; or -1 */
	int fd; /* seekable, readable, and private to its owner */
	struct draft draft; /* owns `fd`, unless there is a stream */
	int stream_fd; /* where `path` is a device or a pipe, which gets a copy at the end; or -1 */
	bool under_way; /* it holds a recording, even if that is cut short */
	bool published;
	char *old_path; /* where what had its name is now, or NULL */
};

/* Fails if `path` is our standard output or error, to which `owner` writes too. */
struct error *destination_refuse_shared(const char *path, const char *owner);

/*
 * A `path` of "-" is standard output. NULL is DESTINATION_DEFAULT, or a name like it while another
 * run has that. Borrows what `inputs` points to.
 */
struct error *destination_init(struct destination *destination, const char *path,
			       const struct inputs *inputs, const struct notifier *notifier);
/* Removes a file that was never published. Also accepts a zeroed one. */
void destination_deinit(struct destination *destination);

/* Gives the file its name, unless the command may read what has it now. Writing may go on. */
struct error *destination_publish(struct destination *destination);
/*
 * After the last write, given how the recording ended. Puts the file back if something has removed
 * it meanwhile. A recording that failed on its way is kept too, and `outcome` is returned.
 */
struct error *destination_complete(struct destination *destination, struct error *outcome);

/* For a recording or an archive that goes to a file which the shell has opened. */
void destination_make_private(int fd);

/* For any file that -o names and that cannot be written. */
RETURNS_ERROR struct error *destination_error(int errnum, const char *path);

#endif
