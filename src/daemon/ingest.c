#include "daemon/ingest.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "output/export/export.h"

#define DEFAULT_TIMEOUT_NS (10 * NS_PER_S)
#define CREDENTIALS_SIZE_MAX 16384
#define RETRY_AFTER_MAX_S 3600

struct ingest {
	char *url; /* up to the times */
	struct buffer credentials;
	struct http_options http;
	struct http_client *client;
};

static void append_encoded(struct buffer *url, const char *text)
{
	for (; *text; text++) {
		if (isalnum((unsigned char)*text) || strchr("-._~", *text))
			buffer_append(url, text, 1);
		else
			buffer_printf(url, "%%%02X", (unsigned char)*text);
	}
}

/* The API has no escapes within a name, so these cannot be part of a value. */
static bool is_plain_value(const char *text)
{
	for (const char *at = text; *at; at++)
		if (iscntrl((unsigned char)*at) || strchr("{},=\"", *at))
			return false;
	return *text;
}

static bool is_label(const char *text)
{
	const char *end = text;
	while (isalpha((unsigned char)*end) || *end == '_' ||
	       (end > text && isdigit((unsigned char)*end)))
		end++;
	return end > text && *end == '=' && is_plain_value(end + 1);
}

static void append_default_label(struct buffer *name, const struct text_list *labels,
				 const char *key, const char *value)
{
	vector_for_each(label, labels)
		if (text_starts_with(*label, key))
			return;
	if (is_plain_value(value))
		buffer_printf(name, ",%s%s", key, value);
}

/* "service{service_name=service,host=h,user=u,label=value}" */
static struct error *make_name(const struct ingest_options *options, struct buffer *name)
{
	const char *service = options->service ?: "hotwait";
	if (!is_plain_value(service))
		return error_usage("--service: '%s' is empty, or holds one of { } , = \"", service);
	buffer_printf(name, "%s{service_name=%s", service, service);

	char host[256] = "";
	gethostname(host, sizeof(host) - 1);
	AUTO(mem_free) char *uid = string_format("%u", geteuid());
	append_default_label(name, &options->labels, "host=", host);
	append_default_label(name, &options->labels, "user=", getenv("USER") ?: uid);
	vector_for_each(label, &options->labels) {
		if (!is_label(*label))
			return error_usage(
				"--label: '%s' is not NAME=VALUE, with a name of letters, digits "
				"and _, and a value without { } , = \"",
				*label);
		buffer_printf(name, ",%s", *label);
	}
	buffer_append_text(name, "}");
	return NULL;
}

static struct error *make_url(struct ingest *ingest, const struct ingest_options *options)
{
	const char *url = options->url, *host = strstr(url, "://");
	if (!text_starts_with(url, "http://") && !text_starts_with(url, "https://"))
		return error_usage("--push: the URL must begin with http:// or https://");
	if (memchr(host + 3, '@', strcspn(host + 3, "/")) || strpbrk(url, "?#"))
		return error_advise(
			error_usage("--push: the URL must hold neither credentials nor a query"),
			"credentials go in --push-credentials FILE, or in $" INGEST_CREDENTIALS_VARIABLE);
	AUTO(vector_deinit) struct buffer name = { 0 };
	TRY(make_name(options, &name));

	struct buffer out = { 0 };
	buffer_append(&out, url, strlen(url) - text_ends_with(url, "/"));
	if (!text_ends_with(buffer_text(&out), "/ingest"))
		buffer_append_text(&out, "/ingest");
	buffer_append_text(&out, "?format=pprof&spyName=hotwait&name=");
	append_encoded(&out, buffer_text(&name));
	ingest->url = buffer_take_text(&out);
	return NULL;
}

static bool fits_a_header(const char *text)
{
	for (; *text; text++)
		if (iscntrl((unsigned char)*text))
			return false;
	return true;
}

static bool is_loopback(const char *url)
{
	static const char *const loopback[] = { "http://127.0.0.1", "http://localhost",
						"http://[::1]" };
	for (size_t i = 0; i < ARRAY_SIZE(loopback); i++)
		if (text_starts_with(url, loopback[i]) && strchr(":/", url[strlen(loopback[i])]))
			return true;
	return false;
}

/* "user:password" is for basic authentication, and anything else a bearer token. */
static struct error *add_credentials(struct ingest *ingest, const struct ingest_options *options)
{
	struct buffer *text = &ingest->credentials;
	if (options->credentials_file)
		TRY(file_read_all(options->credentials_file, CREDENTIALS_SIZE_MAX, text));
	else
		buffer_append_text(text, getenv(INGEST_CREDENTIALS_VARIABLE) ?: "");
	if (strlen(buffer_text(text)) < text->count)
		return error_create("%s is not plain text: save it as UTF-8",
				    options->credentials_file);
	const char *credentials = text_trim(buffer_text(text));
	if (!*credentials && options->credentials_file)
		return error_create("%s is empty", options->credentials_file);
	if (!*credentials)
		return NULL;
	if (!fits_a_header(credentials))
		return error_create("the credentials must be one line: USER:PASSWORD, or a token");
	if (!ingest->http.direct && !text_starts_with(options->url, "https://"))
		return error_usage(
			"credentials would cross the network in the clear: push to https://");
	if (strchr(credentials, ':'))
		ingest->http.user_and_password = credentials;
	else
		vector_push(&ingest->http.headers,
			    string_format("Authorization: Bearer %s", credentials));
	return NULL;
}

struct error *ingest_create(const struct ingest_options *options, const atomic_bool *cancelled,
			    struct ingest **out)
{
	AUTO(ingest_release) struct ingest *ingest = NEW(struct ingest);
	ingest->http =
		(struct http_options){ .ca_file = options->ca_file,
				       .direct = is_loopback(options->url),
				       .timeout_ns = options->timeout_ns ?: DEFAULT_TIMEOUT_NS,
				       .cancelled = cancelled };
	TRY(make_url(ingest, options));
	TRY(add_credentials(ingest, options));
	if (options->tenant && !fits_a_header(options->tenant))
		return error_usage("--tenant holds a control character");
	if (options->tenant)
		vector_push(&ingest->http.headers,
			    string_format("X-Scope-OrgID: %s", options->tenant));
	/* The empty Expect keeps libcurl from asking leave to send a large body. */
	text_list_split(&ingest->http.headers,
			"Content-Type: application/octet-stream\nExpect:", "\n");
	TRY(http_client_create(&ingest->http, &ingest->client));
	*out = TAKE(ingest);
	return NULL;
}

void ingest_destroy(struct ingest *ingest)
{
	if (!ingest)
		return;
	http_client_destroy(ingest->client);
	text_list_deinit(&ingest->http.headers);
	vector_deinit(&ingest->credentials);
	free(ingest->url);
	free(ingest);
}

static struct error *make_body(const struct profile *profile, char **body, size_t *size)
{
	AUTO(query_release) struct query *query = NULL;
	TRY(query_create(profile, &(struct query_filter){ .no_idle = true }, &query));
	AUTO(stream_close) FILE *stream = open_memstream(body, size);
	return stream ? pprof_write(query, &(struct export_options){ 0 }, stream) :
			error_create("no memory for the profile");
}

struct error *ingest_send(struct ingest *ingest, const struct profile *profile,
			  struct ingest_advice *advice)
{
	*advice = (struct ingest_advice){ 0 };
	AUTO(mem_free) char *body = NULL;
	size_t size = 0;
	TRY(make_body(profile, &body, &size));

	const struct recording *recording = &profile->recording;
	uint64_t from_s = recording->epoch_start_ns / NS_PER_S;
	uint64_t until_s =
		MAX((recording->epoch_start_ns + recording->end_ns) / NS_PER_S, from_s + 1);
	uint64_t rate = profile->events.items[0].frequency ?: 100;
	AUTO(mem_free) char *url =
		string_format("%s&from=%" PRIu64 "&until=%" PRIu64 "&sampleRate=%" PRIu64,
			      ingest->url, from_s, until_s, rate);
	advice->retry = true;
	struct http_reply reply;
	TRY(http_post(ingest->client, url, body, size, &reply));
	if (reply.status / 100 == 2)
		return NULL;

	/* Only these are about the profile itself. A wrong password or path may yet be put right.
	 */
	advice->retry = reply.status != 400 && reply.status != 413 && reply.status != 422;
	advice->after_ns = MIN(reply.retry_after_s, RETRY_AFTER_MAX_S) * NS_PER_S;
	return error_create("the server answered %ld %.*s", reply.status,
			    (int)strcspn(reply.text, "\r\n"), reply.text);
}
