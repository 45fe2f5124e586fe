#include "daemon/ingest.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "daemon/ingest_names.h"
#include "output/export/export.h"
#include "output/export/gzip.h"
#include "output/export/pprof.h"
#include "profile/sharing.h"

#define DEFAULT_TIMEOUT_NS (10 * NS_PER_S)
#define CREDENTIALS_SIZE_MAX 16384
#define RETRY_AFTER_MAX_S 3600

/* By default Pyroscope takes 16,000 stacks at once, and 2 MiB before compression in a burst. */
#define PART_STACKS_MOST 16000
#define PART_BYTES_MOST (1 << 20)
/* A server's limits may be lower. Parts shrink after a failure, but on a mere guess only so far. */
#define PART_STACKS_GUESSED 250
#define PARTS_BEFORE_GROWING 32
/* It refuses what is older than an hour. A minute of that is left for clocks that differ. */
#define AGE_MOST_NS (NS_PER_S * 59 * 60)

struct ingest {
	const struct ingest_options *options;
	char *url; /* up to the name */
	struct buffer labels;
	size_t part_stacks, parts_taken; /* the size of a part now, and how many of it went well */
	uint64_t late_ns; /* the time that the last late part was given */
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

static const char *service_of(const struct ingest_options *options)
{
	return options->service ?: "hotwait";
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
	struct buffer out = { 0 };
	buffer_append(&out, url, strlen(url) - text_ends_with(url, "/"));
	if (!text_ends_with(buffer_text(&out), "/ingest"))
		buffer_append_text(&out, "/ingest");
	buffer_append_text(&out, "?format=pprof&spyName=hotwait&name=");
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
	ingest->options = options;
	ingest->part_stacks = PART_STACKS_MOST;
	ingest->http =
		(struct http_options){ .ca_file = options->ca_file,
				       .direct = is_loopback(options->url),
				       .timeout_ns = options->timeout_ns ?: DEFAULT_TIMEOUT_NS,
				       .cancelled = cancelled };
	TRY(make_url(ingest, options));
	TRY(add_credentials(ingest, options));
	TRY(ingest_check_service(service_of(options)));
	TRY(ingest_format_labels(&options->labels, &ingest->labels));
	if (options->tenant) {
		TRY(ingest_check_tenant(options->tenant));
		vector_push(&ingest->http.headers,
			    string_format("X-Scope-OrgID: %s", options->tenant));
	}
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
	vector_deinit(&ingest->labels);
	free(ingest->url);
	free(ingest);
}

struct upload {
	struct ingest *ingest;
	struct ingest_progress *progress;
	struct query *query;
	struct group_list groups;
	char *sample_type;
};

/* Stacks that are numbered alike share frames, which each part has to name again. */
static int compare_groups(const void *left, const void *right)
{
	const struct group *a = left, *b = right;
	return COMPARE(a->stack, b->stack)	     ?:
		       COMPARE(a->comm, b->comm)     ?:
		       COMPARE(a->labels, b->labels) ?:
						       COMPARE(a->filler, b->filler);
}

struct error *upload_create(struct ingest *ingest, struct profile *profile,
			    struct ingest_progress *progress, struct upload **out)
{
	if (!ingest->options->with_arguments)
		profile_withhold_arguments(profile);
	AUTO(upload_release) struct upload *upload = NEW(struct upload);
	upload->ingest = ingest;
	upload->progress = progress;
	TRY(query_create(profile, &(struct query_filter){ .no_idle = true }, &upload->query));
	query_gather(upload->query, (struct grouping){ .comm = true, .labels = true },
		     &upload->groups);
	vector_sort(&upload->groups, compare_groups);
	upload->sample_type =
		ingest_sample_type(export_measure(upload->query, &(struct export_options){ 0 }));
	*out = TAKE(upload);
	return NULL;
}

void upload_destroy(struct upload *upload)
{
	if (!upload)
		return;
	query_destroy(upload->query);
	vector_deinit(&upload->groups);
	free(upload->sample_type);
	free(upload);
}

bool upload_is_complete(const struct upload *upload)
{
	return upload->progress->stacks >= upload->groups.count;
}

/* The name is "service{service_name=service,host=h,user=u,label=value}". The caller frees it. */
static char *make_part_url(const struct upload *upload, uint64_t time_ns, const char *suffix)
{
	struct ingest *ingest = upload->ingest;
	const struct profile *profile = upload->query->profile;
	const char *service = service_of(ingest->options);
	AUTO(mem_free) char *name = string_format("%s%s{service_name=%s%s%s}", service, suffix,
						  service, suffix, buffer_text(&ingest->labels));
	struct buffer url = { 0 };
	buffer_append_text(&url, ingest->url);
	append_encoded(&url, name);
	uint64_t from_s = time_ns / NS_PER_S;
	buffer_printf(&url, "&from=%" PRIu64 "&until=%" PRIu64 "&sampleRate=%" PRIu64, from_s,
		      MAX((time_ns + profile->recording.end_ns) / NS_PER_S, from_s + 1),
		      profile->events.items[0].frequency ?: 100);
	return buffer_take_text(&url);
}

/* Leaves fewer stacks in the part if it would take too many bytes. */
static struct error *post_part(struct upload *upload, struct pprof_part *part, const char *suffix,
			       struct http_reply *reply)
{
	AUTO(vector_deinit) struct buffer plain = { 0 };
	pprof_encode_part(upload->query, part, &plain);
	while (plain.count > PART_BYTES_MOST && part->count > 1) {
		part->count /= 2;
		pprof_encode_part(upload->query, part, &plain);
	}
	AUTO(vector_deinit) struct buffer body = { 0 };
	TRY(gzip_append(&plain, &body));
	AUTO(mem_free) char *url = make_part_url(upload, part->time_ns, suffix);
	return http_post(upload->ingest->client, url, body.items, body.count, reply);
}

/* Pyroscope answers 422 to nearly every failure, outages too, so only its words tell them apart. */
static bool is_refusal(const struct http_reply *reply, const char *words)
{
	const char *message = strstr(reply->text, "\"message\"") ?: reply->text;
	return (reply->status == 400 || reply->status == 422) && strstr(message, words);
}

static bool is_too_large(const struct http_reply *reply)
{
	return reply->status == 413 || is_refusal(reply, "size limit") ||
	       is_refusal(reply, "samples count limit") || is_refusal(reply, "size exceeds");
}

static bool is_too_old(const struct http_reply *reply, uint64_t time_ns)
{
	return is_refusal(reply, "ingestion window") ||
	       (is_refusal(reply, "") && !is_too_large(reply) &&
		elapsed_ns(time_ns, clock_read_ns(CLOCK_REALTIME)) > AGE_MOST_NS);
}

/* Under the service's own name it would show work at a time when there was none. */
static struct error *post_late(struct upload *upload, struct pprof_part *part,
			       struct http_reply *reply)
{
	struct ingest *ingest = upload->ingest;
	uint64_t start_ns =
		elapsed_ns(upload->query->profile->recording.end_ns, clock_read_ns(CLOCK_REALTIME));
	ingest->late_ns = part->time_ns = MAX(start_ns, ingest->late_ns + NS_PER_MS);
	return post_part(upload, part, LATE_SUFFIX, reply);
}

static void resize_parts(struct ingest *ingest, size_t stacks)
{
	ingest->part_stacks = MIN(stacks, PART_STACKS_MOST);
	ingest->parts_taken = 0;
}

static struct error *advise(struct ingest *ingest, const struct http_reply *reply, size_t stacks,
			    struct ingest_advice *advice)
{
	/* A part that is larger than the server's burst gets 429 every time. */
	advice->try_others = reply->status == 422 || reply->status == 429;
	advice->after_ns = MIN(reply->retry_after_s, RETRY_AFTER_MAX_S) * NS_PER_S;
	if (is_too_large(reply) ? stacks > 1 : advice->try_others && stacks > PART_STACKS_GUESSED)
		resize_parts(ingest, stacks / 2);
	/* A wrong password, path or clock may yet be put right. */
	else if (is_too_large(reply) ||
		 ((reply->status == 400 || is_refusal(reply, "invalid_argument")) &&
		  !is_refusal(reply, "ingestion window")))
		advice->retry = false;
	return error_create("the server answered %ld %.*s", reply->status,
			    (int)strcspn(reply->text, "\r\n"), reply->text);
}

struct error *upload_send_part(struct upload *upload, struct ingest_advice *advice)
{
	struct ingest *ingest = upload->ingest;
	struct ingest_progress *progress = upload->progress;
	size_t first = (size_t)MIN(progress->stacks, upload->groups.count);
	struct pprof_part part = {
		.groups = first < upload->groups.count ? &upload->groups.items[first] : NULL,
		.count = MIN(upload->groups.count - first, ingest->part_stacks),
		.measure = upload->sample_type,
		/* So that the server cannot take two parts for copies of one profile. */
		.time_ns = upload->query->profile->recording.epoch_start_ns +
			   progress->parts * NS_PER_MS,
	};
	*advice = (struct ingest_advice){ .retry = true };
	struct http_reply reply;
	TRY(post_part(upload, &part, "", &reply));
	if (is_too_old(&reply, part.time_ns))
		TRY(post_late(upload, &part, &reply));
	if (reply.status / 100 != 2)
		return advise(ingest, &reply, part.count, advice);

	progress->stacks += part.count;
	progress->parts++;
	if (++ingest->parts_taken == PARTS_BEFORE_GROWING)
		resize_parts(ingest, 2 * ingest->part_stacks);
	*advice = (struct ingest_advice){ 0 };
	return NULL;
}
