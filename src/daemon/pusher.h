/*
 * Works through the store's queue on a thread of its own, oldest first, and backs off on failure.
 */
#ifndef DAEMON_PUSHER_H
#define DAEMON_PUSHER_H

#include "base/notify.h"
#include "daemon/ingest.h"
#include "daemon/store.h"

struct pusher;

/* It sends nothing before the first pusher_send_all_but(). The arguments must outlive it. */
struct error *pusher_create(const struct ingest_options *options, const struct store *store,
			    const struct notifier *notifier, struct pusher **out);
/*
 * Gives what is queued a few seconds to go, unless the server is failing. The rest stays on disk.
 */
void pusher_destroy(struct pusher *pusher);

/* Every queued recording is complete, but for the one with this name, if it is not NULL. */
void pusher_send_all_but(struct pusher *pusher, const char *open_name);

struct push_status {
	uint64_t sent, refused;
	char failure[512]; /* of the last attempt; "" if it went well */
};

struct push_status pusher_status(struct pusher *pusher);

#endif
