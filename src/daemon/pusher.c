#include "daemon/pusher.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/thread.h"
#include "load/series.h"

#define BACKOFF_FIRST_NS (500 * NS_PER_MS)
#define BACKOFF_MAX_NS (60 * NS_PER_S)
#define FAREWELL_NS (5 * NS_PER_S)

struct pusher {
	const struct store *store;
	const struct notifier *notifier;
	struct ingest *ingest;
	pthread_t thread;
	atomic_bool cancelled;

	pthread_mutex_t mutex;
	pthread_cond_t changed;
	struct text_list ready; /* newest first */
	bool closing;
	struct push_status status;
};

static struct error *send_file(struct pusher *pusher, const char *path,
			       struct ingest_advice *advice)
{
	AUTO(fd_close) int fd = openat(pusher->store->fd, path, O_RDONLY | O_CLOEXEC);
	advice->retry = fd < 0 && errno != ENOENT;
	if (fd < 0)
		return error_from_errno(errno, "opening %s", path);
	AUTO(profile_release) struct profile *profile = NULL;
	TRY(profile_open(fd, &profile));
	if (!profile->events.count || !profile->recording.end_ns)
		return error_from_errno(ENOENT, "%s is empty", path);
	return ingest_send(pusher->ingest, profile, advice);
}

/* With the mutex held, which it lets go meanwhile. */
static struct ingest_advice send_oldest(struct pusher *pusher)
{
	AUTO(mem_free) char *name = string_copy(*vector_last(&pusher->ready));
	AUTO(mem_free) char *path = string_format(STORE_QUEUE "/%s", name);
	pthread_mutex_unlock(&pusher->mutex);
	struct ingest_advice advice = { 0 };
	AUTO(error_release) struct error *err = send_file(pusher, path, &advice);
	pthread_mutex_lock(&pusher->mutex);

	struct push_status *status = &pusher->status;
	advice.retry &= err != NULL;
	/* One that the queue's limit has removed, or that holds nothing, is no failure. */
	if (!err || err->errnum != ENOENT) {
		if (err && (!advice.retry || !*status->failure))
			notify_warn(pusher->notifier, "pushing %s: %s", name, err->message);
		snprintf(status->failure, sizeof(status->failure), "%s", err ? err->message : "");
		status->sent += !err;
		status->refused += err && !advice.retry;
	}
	if (advice.retry)
		return advice;
	unlinkat(pusher->store->fd, path, 0);
	if (pusher->ready.count && text_equal(*vector_last(&pusher->ready), name))
		free(pusher->ready.items[--pusher->ready.count]);
	return advice;
}

static void *pusher_main(void *argument)
{
	struct pusher *pusher = argument;
	/* Chance keeps the machines of a fleet from all coming back at once. */
	struct random random = { clock_now_ns() };
	uint64_t backoff_ns = 0, due_ns = 0;
	pthread_mutex_lock(&pusher->mutex);
	while (!pusher->cancelled && !(pusher->closing && !pusher->ready.count)) {
		if (!pusher->ready.count) {
			pthread_cond_wait(&pusher->changed, &pusher->mutex);
		} else if (clock_now_ns() < due_ns && !pusher->closing) {
			struct timespec due = timespec_from_ns(due_ns);
			pthread_cond_clockwait(&pusher->changed, &pusher->mutex, CLOCK_MONOTONIC,
					       &due);
		} else {
			struct ingest_advice advice = send_oldest(pusher);
			if (advice.retry && pusher->closing)
				break;
			backoff_ns = advice.retry ? MIN(MAX(2 * backoff_ns, BACKOFF_FIRST_NS),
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
	if (!thread_start(&pusher->thread, pusher_main, pusher)) {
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
	free(pusher);
}

void pusher_send_all_but(struct pusher *pusher, const char *open_name)
{
	AUTO(text_list_deinit) struct text_list names = { 0 };
	pthread_mutex_lock(&pusher->mutex);
	series_list(pusher->store->fd, STORE_QUEUE, &names);
	text_list_deinit(&pusher->ready);
	for (size_t i = names.count; i-- > 0;)
		if (!open_name || !text_equal(names.items[i], open_name))
			vector_push(&pusher->ready, TAKE(names.items[i]));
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
