/*
 * One HTTP POST at a time, through libcurl. It is loaded only now: it would slow every other start.
 */
#ifndef DAEMON_HTTP_H
#define DAEMON_HTTP_H

#include <stdatomic.h>

#include "base/error.h"
#include "base/text.h"

/* All of it must outlive the client. */
struct http_options {
	struct text_list headers; /* "Name: value" */
	const char *user_and_password; /* "user:password", or NULL */
	const char *ca_file; /* or NULL for the system's */
	bool direct; /* use no proxy, whatever the environment says */
	uint64_t timeout_ns;
	const atomic_bool *cancelled; /* once set, a request ends within a second */
};

struct http_client;

struct error *http_client_create(const struct http_options *options, struct http_client **out);
void http_client_destroy(struct http_client *client);

struct http_reply {
	long status;
	uint64_t retry_after_s; /* or 0 */
	char text[4096]; /* the start of its body */
};

/* Certificates are always verified, and redirects never followed. Any status is a success here. */
struct error *http_post(struct http_client *client, const char *url, const void *body, size_t size,
			struct http_reply *reply);

#endif
