/*
 * The daemon's folder:
 *
 *   current/   this session's recordings, one for each interval
 *   NAME/      a session that was saved
 *   queue/     further links to the recordings that are still to be pushed, and in
 *              `progress` how far those that go in parts have come
 *   control    the socket
 *   log        the warnings of a daemon in the background
 */
#ifndef DAEMON_STORE_H
#define DAEMON_STORE_H

#include <stdint.h>

#include "base/error.h"

#define STORE_QUEUE "queue"
#define STORE_PROGRESS STORE_QUEUE "/progress"
#define STORE_SOCKET "control"
#define STORE_LOG "log"

struct store {
	const char *path;
	int fd;
};

/* /var/lib/hotwait for root, else hotwait in the user's XDG state folder. The caller frees it. */
char *store_default_path(void);

/* Refuses a folder that anyone else could write to. Borrows `path`. */
struct error *store_init(struct store *store, const char *path, bool create);
/* Also accepts a zeroed one. */
void store_deinit(struct store *store);

/* Makes us the folder's only writer until we unlock it, or die. False if there is another. */
bool store_lock(const struct store *store);
void store_unlock(const struct store *store);

/* A name for a recording that begins now, which sorts by time. The caller frees it. */
char *store_name_recording(void);
/* A new recording in current/, and with `queued` in queue/ too. The caller frees `name`. */
struct error *store_create_recording(const struct store *store, bool queued, int *fd, char **name);
void store_remove_recording(const struct store *store, const char *name);

struct store_usage {
	uint64_t files, bytes;
	uint64_t removed;
};

/* Removes the oldest recordings of a subfolder, but never `spared`, until it is within `limit`. */
struct store_usage store_trim(const struct store *store, const char *folder, uint64_t limit,
			      const char *spared);

/* That a session may be saved under this name. */
struct error *store_check_name(const struct store *store, const char *name);
/* Moves the recordings of current/, but for `spared` (or NULL), to a new session. */
struct error *store_save(const struct store *store, const char *name, const char *spared);
/* The same, in place of any session of that name, and only if current/ has `newest` and others. */
struct error *store_supersede(const struct store *store, const char *name, const char *newest);

#endif
