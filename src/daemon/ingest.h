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
};

struct ingest;

/* Checks the options, and reads the credentials. Both arguments must outlive it. */
struct error *ingest_create(const struct ingest_options *options, const atomic_bool *cancelled,
			    struct ingest **out);
void ingest_destroy(struct ingest *ingest);
DEFINE_RELEASE(ingest)

struct ingest_advice {
	bool retry; /* else the server will never take this one */
	uint64_t after_ns; /* no sooner than this */
};

/* Sends its running time. On failure, `advice` says what to do. */
struct error *ingest_send(struct ingest *ingest, const struct profile *profile,
			  struct ingest_advice *advice);

#endif
