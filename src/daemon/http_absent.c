/* Stands in for http.c in a build without libcurl. */
#include "daemon/http.h"

static struct error *absent(void)
{
	return error_advise(
		error_create("this hotwait was built without libcurl, so it cannot push"),
		"use a build that is not static, made with libcurl's headers installed");
}

struct error *http_client_create(const struct http_options *options, struct http_client **out)
{
	return absent();
}

void http_client_destroy(struct http_client *client)
{
}

struct error *http_post(struct http_client *client, const char *url, const void *body, size_t size,
			struct http_reply *reply)
{
	return absent();
}
