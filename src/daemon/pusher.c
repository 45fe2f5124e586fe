#include "daemon/pusher.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "base/thread.h"
#include "load/series.h"
#include "output/json/json.h"

#define BACKOFF_FIRST_NS (500 * NS_PER_MS)
#define BACKOFF_MAX_NS (60 * NS_PER_S)
#define FAREWELL_NS (5 * NS_PER_S)

struct pusher {
	const struct store *store;
	const struct notifier *notifier;
	struct ingest *ingest;
	pthread_t thread;
	atomic_bool cancelled;
	uint64_t backoff_ns; /* the thread's own */

	pthread_mutex_t mutex;
	pthread_cond_t changed;
	struct text_list ready; /* newest first */
	/* By name, for those that were begun: "stacks", "parts" and "failures". Kept on disk. */
	json_t *begun;
	bool closing;
	struct push_status status;
};

static json_t *load_begun(const struct store *store)
{
	AUTO(fd_close) int fd = openat(store->fd, STORE_PROGRESS, O_RDONLY | O_CLOEXEC);
	json_auto_t *begun = fd < 0 ? NULL : json_loadfd(fd, 0, NULL);
	return json_is_object(begun) ? json_incref(begun) : json_object();
}

/* If this fails, a daemon that follows us sends some parts again. */
static void save_begun(const struct pusher *pusher)
{
	unlinkat(pusher->store->fd, STORE_PROGRESS, 0);
	if (!json_object_size(pusher->begun))
		return;
	AUTO(fd_close) int fd = openat(pusher->store->fd, STORE_PROGRESS,
				       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	AUTO(mem_free) char *text = json_dumps(pusher->begun, JSON_COMPACT);
	if (fd >= 0 && text)
		error_discard(fd_write_all(fd, text, strlen(text)));
}

/* These two need the mutex. */
static uint64_t count_of(const struct pusher *pusher, const char *name, const char *key)
{
	return (uint64_t)json_integer_value(
		json_object_get(json_object_get(pusher->begun, name), key));
}

static void set_count(struct pusher *pusher, const char *name, const char *key, uint64_t count)
{
	json_t *entry = json_object_get(pusher->begun, name) ?:
				json_put(pusher->begun, name, json_object());
	json_put(entry, key, json_count(count));
}

/* The fault is this machine's and may pass, so the file stays in the queue. */
static struct error *postpone(struct error *err, struct ingest_advice *advice)
{
	advice->retry = advice->try_others = err->errnum && err->errnum != ENOENT;
	return err;
}

static struct error *send_file(struct pusher *pusher, const char *name, const char *path,
			       struct ingest_progress progress, struct ingest_advice *advice)
{
	AUTO(fd_close) int fd = openat(pusher->store->fd, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return postpone(error_from_errno(errno, "opening %s", path), advice);
	AUTO(profile_release) struct profile *profile = NULL;
	struct error *err = profile_open(fd, &profile);
	if (err)
		return postpone(err, advice);
	if (profile->damage_errnum)
		return postpone(error_from_errno(profile->damage_errnum, "reading %s", path),
				advice);
	if (!profile->events.count || !profile->recording.end_ns)
		return error_from_errno(ENOENT, "%s is empty", path);
	AUTO(upload_release) struct upload *upload = NULL;
	TRY(upload_create(pusher->ingest, profile, &progress, &upload));
	if (profile_was_changed(profile))
		return postpone(error_from_errno(EIO, "reading %s", path), advice);
	for (;;) {
		TRY(upload_send_part(upload, advice));
		if (upload_is_complete(upload))
			return NULL;
		pthread_mutex_lock(&pusher->mutex);
		set_count(pusher, name, "stacks", progress.stacks);
		set_count(pusher, name, "parts", progress.parts);
		save_begun(pusher);
		pthread_mutex_unlock(&pusher->mutex);
	}
}

/* The oldest of those that have failed least, so that none can hold the others up. */
static const char *choose_next(const struct pusher *pusher)
{
	const char *next = NULL;
	uint64_t least = UINT64_MAX;
	for (size_t i = pusher->ready.count; i-- > 0 && least;) {
		uint64_t failures = count_of(pusher, pusher->ready.items[i], "failures");
		if (failures < least || !next) {
			next = pusher->ready.items[i];
			least = failures;
		}
	}
	return next;
}

static void forget(struct pusher *pusher, const char *name)
{
	if (json_object_del(pusher->begun, name) == 0)
		save_begun(pusher);
	size_t kept = 0;
	vector_for_each(each, &pusher->ready) {
		if (text_equal(*each, name))
			free(*each);
		else
			pusher->ready.items[kept++] = *each;
	}
	pusher->ready.count = kept;
}

/* With the mutex held, which it lets go meanwhile. */
static struct ingest_advice send_next(struct pusher *pusher)
{
	AUTO(mem_free) char *name = string_copy(choose_next(pusher));
	AUTO(mem_free) char *path = string_format(STORE_QUEUE "/%s", name);
	struct ingest_progress progress = { count_of(pusher, name, "stacks"),
					    count_of(pusher, name, "parts") };
	pthread_mutex_unlock(&pusher->mutex);
	struct ingest_advice advice = { 0 };
	AUTO(error_release) struct error *err = send_file(pusher, name, path, progress, &advice);
	pthread_mutex_lock(&pusher->mutex);

	struct push_status *status = &pusher->status;
	/* One that the queue's limit has removed, or that holds nothing, is no failure. */
	if (!err || err->errnum != ENOENT) {
		if (err && (!advice.retry || !*status->failure))
			notify_warn(pusher->notifier, "pushing %s: %s", name, err->message);
		snprintf(status->failure, sizeof(status->failure), "%s", err ? err->message : "");
		status->sent += !err;
		status->refused += err && !advice.retry;
	}
	if (!advice.retry) {
		unlinkat(pusher->store->fd, path, 0);
		forget(pusher, name);
	} else if (advice.try_others) {
		set_count(pusher, name, "failures", count_of(pusher, name, "failures") + 1);
	}
	if (count_of(pusher, name, "parts") > progress.parts)
		pusher->backoff_ns = 0;
	return advice;
}

static void *pusher_main(void *argument)
{
	struct pusher *pusher = argument;
	/* Chance keeps the machines of a fleet from all coming back at once. */
	struct random random = { clock_now_ns() };
	uint64_t due_ns = 0;
	pthread_mutex_lock(&pusher->mutex);
	while (!pusher->cancelled && !(pusher->closing && !pusher->ready.count)) {
		if (!pusher->ready.count) {
			pthread_cond_wait(&pusher->changed, &pusher->mutex);
		} else if (clock_now_ns() < due_ns && !pusher->closing) {
			struct timespec due = timespec_from_ns(due_ns);
			pthread_cond_clockwait(&pusher->changed, &pusher->mutex, CLOCK_MONOTONIC,
					       &due);
		} else {
			struct ingest_advice advice = send_next(pusher);
			if (advice.retry && pusher->closing)
				break;
			uint64_t backoff_ns = pusher->backoff_ns =
				advice.retry ? MIN(MAX(2 * pusher->backoff_ns, BACKOFF_FIRST_NS),
						   BACKOFF_MAX_NS) :
					       0;
			due_ns = clock_now_ns() +
				 MAX(backoff_ns / 2 + random_below(&random, backoff_ns / 2),
				     advice.after_ns);
		}
	}
	pthread_mutex_unlock(&pusher->mutex);
	return NULL;
}

struct error *pusher_create(const struct ingest_options *options, const struct store *store,
			    const struct notifier *notifier, struct pusher **out)
{
	AUTO(mem_free) struct pusher *pusher = NEW(struct pusher);
	pusher->store = store;
	pusher->notifier = notifier;
	pusher->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	pusher->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	TRY(ingest_create(options, &pusher->cancelled, &pusher->ingest));
	pusher->begun = load_begun(store);
	if (!thread_start(&pusher->thread, pusher_main, pusher)) {
		json_decref(pusher->begun);
		ingest_destroy(pusher->ingest);
		return error_create("no thread could be started for pushing");
	}
	*out = TAKE(pusher);
	return NULL;
}

void pusher_destroy(struct pusher *pusher)
{
	if (!pusher)
		return;
	pthread_mutex_lock(&pusher->mutex);
	pusher->closing = true;
	pthread_cond_signal(&pusher->changed);
	pthread_mutex_unlock(&pusher->mutex);
	struct timespec deadline = timespec_from_ns(clock_now_ns() + FAREWELL_NS);
	if (pthread_clockjoin_np(pusher->thread, NULL, CLOCK_MONOTONIC, &deadline)) {
		pusher->cancelled = true;
		pthread_join(pusher->thread, NULL);
	}
	ingest_destroy(pusher->ingest);
	text_list_deinit(&pusher->ready);
	json_decref(pusher->begun);
	free(pusher);
}

void pusher_send_all_but(struct pusher *pusher, const char *open_name)
{
	AUTO(text_list_deinit) struct text_list names = { 0 };
	pthread_mutex_lock(&pusher->mutex);
	series_list(pusher->store->fd, STORE_QUEUE, &names);
	text_list_deinit(&pusher->ready);
	json_auto_t *begun = pusher->begun;
	pusher->begun = json_object();
	for (size_t i = names.count; i-- > 0;) {
		json_t *entry = json_object_get(begun, names.items[i]);
		if (entry)
			json_object_set(pusher->begun, names.items[i], entry);
		if (!open_name || !text_equal(names.items[i], open_name))
			vector_push(&pusher->ready, TAKE(names.items[i]));
	}
	pthread_cond_signal(&pusher->changed);
	pthread_mutex_unlock(&pusher->mutex);
}

struct push_status pusher_status(struct pusher *pusher)
{
	pthread_mutex_lock(&pusher->mutex);
	struct push_status status = pusher->status;
	pthread_mutex_unlock(&pusher->mutex);
	return status;
}
