#include "daemon/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include "base/clock.h"
#include "config.h"

/* Its checks of the arguments' types are macros, which would hide the members below. */
#undef curl_easy_setopt
#undef curl_easy_getinfo

#define CURL_FUNCTIONS(X) \
	X(easy_init)      \
	X(easy_cleanup)   \
	X(easy_setopt)    \
	X(easy_perform) X(easy_getinfo) X(easy_strerror) X(slist_append) X(slist_free_all)

struct http_client {
#define DECLARE(name) typeof(curl_##name) *name;
	CURL_FUNCTIONS(DECLARE)
	CURL *handle;
	struct curl_slist *headers;
	char failure[CURL_ERROR_SIZE];
};

static struct error *load_library(struct http_client *client)
{
	void *library = dlopen("libcurl.so.4", RTLD_NOW) ?: dlopen("libcurl-gnutls.so.4", RTLD_NOW);
	if (!library)
		return error_advise(error_create("pushing needs libcurl: %s", dlerror()),
				    "install libcurl4");
#define LOAD(name)                                    \
	client->name = dlsym(library, "curl_" #name); \
	if (!client->name)                            \
		return error_create("this libcurl has no curl_" #name);
	CURL_FUNCTIONS(LOAD)
	return NULL;
}

static size_t keep_start(char *bytes, size_t size, size_t count, void *context)
{
	struct http_reply *reply = context;
	size_t used = strlen(reply->text);
	memcpy(reply->text + used, bytes, MIN(size * count, sizeof(reply->text) - 1 - used));
	return size * count;
}

static int is_cancelled(void *cancelled, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
			curl_off_t sent)
{
	return *(const atomic_bool *)cancelled;
}

struct error *http_client_create(const struct http_options *options, struct http_client **out)
{
	AUTO(mem_free) struct http_client *client = NEW(struct http_client);
	TRY(load_library(client));
	CURL *handle = client->handle = client->easy_init();
	if (!handle)
		return error_create("libcurl did not start");
	vector_for_each(header, &options->headers)
		client->headers = client->slist_append(client->headers, *header);

	client->easy_setopt(handle, CURLOPT_HTTPHEADER, client->headers);
	client->easy_setopt(handle, CURLOPT_USERAGENT, "hotwait/" HOTWAIT_VERSION);
	client->easy_setopt(handle, CURLOPT_USERPWD, options->user_and_password);
	client->easy_setopt(handle, CURLOPT_TIMEOUT_MS,
			    (long)MIN(MAX(options->timeout_ns / NS_PER_MS, 1), INT32_MAX));
	client->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
	client->easy_setopt(handle, CURLOPT_ERRORBUFFER, client->failure);
	client->easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_start);
	client->easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, is_cancelled);
	client->easy_setopt(handle, CURLOPT_XFERINFODATA, options->cancelled);
	client->easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
	if (options->direct)
		client->easy_setopt(handle, CURLOPT_PROXY, "");
	if (options->ca_file)
		client->easy_setopt(handle, CURLOPT_CAINFO, options->ca_file);
	*out = TAKE(client);
	return NULL;
}

void http_client_destroy(struct http_client *client)
{
	if (!client)
		return;
	client->easy_cleanup(client->handle);
	client->slist_free_all(client->headers);
	free(client);
}

struct error *http_post(struct http_client *client, const char *url, const void *body, size_t size,
			struct http_reply *reply)
{
	*reply = (struct http_reply){ 0 };
	CURL *handle = client->handle;
	client->easy_setopt(handle, CURLOPT_URL, url);
	client->easy_setopt(handle, CURLOPT_POSTFIELDS, body);
	client->easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
	client->easy_setopt(handle, CURLOPT_WRITEDATA, reply);
	client->failure[0] = '\0';
	CURLcode code = client->easy_perform(handle);
	if (code != CURLE_OK)
		return error_create("%s", *client->failure ? client->failure :
							     client->easy_strerror(code));

	curl_off_t retry_after_s = 0;
	client->easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &reply->status);
	client->easy_getinfo(handle, CURLINFO_RETRY_AFTER, &retry_after_s);
	reply->retry_after_s = (uint64_t)MAX(retry_after_s, 0);
	return NULL;
}
