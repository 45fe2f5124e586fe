#include "symbol/debuginfod.h"

#include "config.h"

#if HAVE_DEBUGINFOD
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"

/*
 * A public server may unpack a package before its first byte, or may never answer. The library's
 * own default is 90 s, for each file. DEBUGINFOD_TIMEOUT overrides both.
 */
#define SILENCE_MAX_S 10

#define LIBRARY_FUNCTIONS(X) \
	X(begin) X(end) X(find_debuginfo) X(find_executable) X(set_progressfn) X(set_user_data)

struct debuginfod {
	const struct notifier *notifier;
	uint64_t silence_max_ns;
	bool given_up;
	debuginfod_client *client;
#define DECLARE(name) typeof(debuginfod_##name) *name;
	LIBRARY_FUNCTIONS(DECLARE)

	/* The fetch in progress. */
	const char *task;
	uint64_t last_news_ns;
	long received;
	bool shown, timed_out;
};

struct debuginfod *debuginfod_create(const struct notifier *notifier)
{
	const char *urls = getenv("DEBUGINFOD_URLS"), *timeout = getenv("DEBUGINFOD_TIMEOUT");
	if (!urls || !urls[strspn(urls, " ")])
		return NULL;
	struct debuginfod *debuginfod = NEW(struct debuginfod);
	long seconds = timeout ? strtol(timeout, NULL, 10) : SILENCE_MAX_S;
	debuginfod->notifier = notifier;
	debuginfod->silence_max_ns = seconds > 0 ? (uint64_t)seconds * NS_PER_S : UINT64_MAX;
	return debuginfod;
}

void debuginfod_destroy(struct debuginfod *debuginfod)
{
	/* The library stays loaded: libcurl's own dependencies do not survive dlclose(). */
	if (debuginfod && debuginfod->client)
		debuginfod->end(debuginfod->client);
	free(debuginfod);
}

/* Returns non-zero to end the transfer. */
static int on_progress(debuginfod_client *client, long received, long total)
{
	/* Our own copy of this pointer is in the very data that it leads to. */
	typeof(debuginfod_get_user_data) *get_user_data =
		dlsym(RTLD_DEFAULT, "debuginfod_get_user_data");
	struct debuginfod *debuginfod = get_user_data(client);

	/* Until a server answers, the total is 0 and `received` merely counts the calls. */
	uint64_t now_ns = clock_now_ns();
	if (total <= 0 && !debuginfod->shown && now_ns - debuginfod->last_news_ns > NS_PER_S) {
		debuginfod->shown = true;
		notify_progress(debuginfod->notifier, debuginfod->task, 0, 1);
	}
	if (total > 0 && received != debuginfod->received) {
		debuginfod->received = received;
		debuginfod->last_news_ns = now_ns;
		debuginfod->shown = true;
		notify_progress(debuginfod->notifier, debuginfod->task,
				(uint64_t)MIN(received, total - 1), (uint64_t)total);
	}
	debuginfod->timed_out = now_ns - debuginfod->last_news_ns > debuginfod->silence_max_ns;
	return debuginfod->timed_out;
}

static struct error *load_library(struct debuginfod *debuginfod)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_GLOBAL);
	bool complete = library && dlsym(library, "debuginfod_get_user_data");
#define LOAD(name) complete = complete && (debuginfod->name = dlsym(library, "debuginfod_" #name));
	LIBRARY_FUNCTIONS(LOAD)
	if (!complete || !(debuginfod->client = debuginfod->begin()))
		return error_advise(
			error_create(
				"DEBUGINFOD_URLS is set, but libdebuginfod.so.1 does not load"),
			"install libdebuginfod1");
	debuginfod->set_user_data(debuginfod->client, debuginfod);
	debuginfod->set_progressfn(debuginfod->client, on_progress);
	return NULL;
}

static struct error *fetch(struct debuginfod *debuginfod, enum debuginfod_kind kind,
			   const struct build_id *id, char **path)
{
	if (!debuginfod->client)
		TRY(load_library(debuginfod));
	debuginfod->last_news_ns = clock_now_ns();
	debuginfod->received = 0;
	debuginfod->shown = false;
	AUTO(fd_close) int fd = (kind == DEBUGINFOD_EXECUTABLE ? debuginfod->find_executable :
								 debuginfod->find_debuginfo)(
		debuginfod->client, id->bytes, id->size, path);
	if (debuginfod->shown)
		notify_progress(debuginfod->notifier, debuginfod->task, 1, 1);
	if (fd >= 0 || (fd == -ENOENT && !debuginfod->timed_out))
		return NULL;
	return error_advise(error_from_errno(debuginfod->timed_out ? ETIMEDOUT : -fd,
					     "%s from debuginfod", debuginfod->task),
			    "check DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT (in seconds)");
}

/* The cache's folder, as debuginfod_find_debuginfo(3) gives it. The caller frees it. */
static char *cache_folder(void)
{
	const char *chosen = getenv("DEBUGINFOD_CACHE_PATH"), *base = getenv("XDG_CACHE_HOME");
	const char *home = getenv("HOME") ?: "";
	AUTO(mem_free) char *older = string_format("%s/.debuginfod_client_cache", home);
	if (chosen || access(older, F_OK) == 0)
		return string_copy(chosen ?: older);
	return base ? string_format("%s/debuginfod_client", base) :
		      string_format("%s/.cache/debuginfod_client", home);
}

/*
 * The cached file, or NULL. The library takes a transfer that we ended for "no such file", and
 * leaves an empty one that would keep every program from asking again for ten minutes.
 */
static char *find_in_cache(enum debuginfod_kind kind, const struct build_id *id, bool timed_out)
{
	AUTO(mem_free) char *folder = cache_folder();
	AUTO(mem_free) char *path =
		string_format("%s/%s/%s", folder, build_id_format(id).text,
			      kind == DEBUGINFOD_EXECUTABLE ? "executable" : "debuginfo");
	struct stat status;
	if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return NULL;
	if (!status.st_size && timed_out)
		unlink(path);
	return status.st_size ? TAKE(path) : NULL;
}

char *debuginfod_fetch(struct debuginfod *debuginfod, enum debuginfod_kind kind,
		       const struct build_id *id, const char *name)
{
	if (!debuginfod || !id->size)
		return NULL;
	if (debuginfod->given_up)
		return find_in_cache(kind, id, false);
	AUTO(mem_free) char *task = string_format(
		"fetching %s%s", kind == DEBUGINFOD_DEBUG_FILE ? "the symbols of " : "", name);
	char *path = NULL;
	debuginfod->task = task;
	struct error *err = fetch(debuginfod, kind, id, &path);
	debuginfod->given_up = err;
	notify_error(debuginfod->notifier, err);
	return debuginfod->timed_out && !path ? find_in_cache(kind, id, true) : path;
}

#else

struct debuginfod *debuginfod_create(const struct notifier *notifier)
{
	return NULL;
}

void debuginfod_destroy(struct debuginfod *debuginfod)
{
}

char *debuginfod_fetch(struct debuginfod *debuginfod, enum debuginfod_kind kind,
		       const struct build_id *id, const char *name)
{
	return NULL;
}

#endif
