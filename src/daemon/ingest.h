/* Sends a recording to Grafana Pyroscope's HTTP ingest API: POST /ingest, with a pprof body. */
#ifndef DAEMON_INGEST_H
#define DAEMON_INGEST_H

#include "daemon/http.h"
#include "profile/profile.h"

#define INGEST_CREDENTIALS_VARIABLE "HOTWAIT_PUSH_CREDENTIALS"

struct ingest_options {
	const char *url; /* of the server, with or without /ingest */
	const char *service; /* NULL: "hotwait" */
	struct text_list labels; /* "name=value" */
	const char *tenant; /* or NULL */
	const char *credentials_file; /* NULL: from the environment, if they are there */
	const char *ca_file; /* or NULL */
	uint64_t timeout_ns; /* 0: the default */
	bool with_arguments;
};

struct ingest;

/* Checks the options, and reads the credentials. Both arguments must outlive it. */
struct error *ingest_create(const struct ingest_options *options, const atomic_bool *cancelled,
			    struct ingest **out);
void ingest_destroy(struct ingest *ingest);
DEFINE_RELEASE(ingest)

/* How much of a recording the server has. A zeroed one is at the start. */
struct ingest_progress {
	uint64_t stacks, parts;
};

struct ingest_advice {
	bool retry; /* else the server will never take this one */
	bool try_others; /* the fault may lie with this recording alone */
	uint64_t after_ns; /* no sooner than this */
};

/* A recording's running time, on its way to the server in as many parts as the limits demand. */
struct upload;

/* Borrows the other arguments. The profile loses what may not be shared. */
struct error *upload_create(struct ingest *ingest, struct profile *profile,
			    struct ingest_progress *progress, struct upload **out);
void upload_destroy(struct upload *upload);
DEFINE_RELEASE(upload)

bool upload_is_complete(const struct upload *upload);
/* Sends the next part, and counts it in the progress. On failure, `advice` says what to do. */
struct error *upload_send_part(struct upload *upload, struct ingest_advice *advice);

#endif
