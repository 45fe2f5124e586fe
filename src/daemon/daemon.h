/* The collector that runs for as long as it is let: one recording after another, under a size
 * limit. */
#ifndef DAEMON_DAEMON_H
#define DAEMON_DAEMON_H

#include "daemon/control.h"
#include "daemon/ingest.h"
#include "run/session/recording.h"

/* A number that is 0 takes its default. */
struct daemon_options {
	struct recording_options recording;
	uint64_t interval_ns;
	uint64_t size_limit, queue_limit;
	struct ingest_options push; /* with no URL, nothing is pushed */
	bool paused;
};

struct daemon;

/* Once this returns it is recording, and takes requests. The arguments must outlive it. */
struct error *daemon_create(const struct daemon_options *options, const struct store *store,
			    struct daemon **out);
void daemon_destroy(struct daemon *daemon);
DEFINE_RELEASE(daemon)

/* Until it is told to shut down, or is signalled, or those whom it watches have all gone. */
struct error *daemon_run(struct daemon *daemon);

/* Has the store's daemon carry out a request. Where none runs, reset and save work all the same. */
struct error *daemon_request(const struct store *store, enum control_verb verb,
			     const char *argument, struct buffer *reply);

#endif
