#include "daemon/daemon.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>

#include "base/clock.h"
#include "daemon/pusher.h"
#include "load/series.h"
#include "output/json/json.h"

#define INTERVAL_NS (60 * NS_PER_S)
#define PUSH_INTERVAL_NS (10 * NS_PER_S)
#define SIZE_LIMIT UINT64_C(1000000000)
#define QUEUE_LIMIT UINT64_C(100000000)
/* A recording is ended early once it takes this part of the size limit. */
#define FILES_AT_LEAST 8
/* After a failure, such as a full disk. */
#define RETRY_NS (10 * NS_PER_S)

struct daemon {
	const struct store *store;
	struct daemon_options options;
	struct interrupts interrupts;
	int listening_fd;
	struct pusher *pusher;

	bool paused, ending;
	struct recording_session *session; /* NULL while paused, or after a failure */
	int fd; /* of the open recording */
	char *name;
	uint64_t due_ns; /* for the next recording to begin */
	uint64_t dropped; /* from the queue */
	char *failure; /* why it is not recording, though it should be */
	struct control_request farewell; /* answered last of all */
};

static const struct notifier *notifier_of(const struct daemon *daemon)
{
	return daemon->options.recording.capture.notifier;
}

/* Leaves room for the open recording to grow. */
static void tidy(struct daemon *daemon)
{
	uint64_t limit = daemon->options.size_limit;
	store_trim(daemon->store, SERIES_CURRENT, limit - limit / FILES_AT_LEAST, daemon->name);
	if (daemon->pusher) {
		daemon->dropped += store_trim(daemon->store, STORE_QUEUE,
					      daemon->options.queue_limit, daemon->name)
					   .removed;
		pusher_send_all_but(daemon->pusher, daemon->name);
	}
	malloc_trim(0);
}

static struct error *begin_session(struct daemon *daemon)
{
	TRY(recording_session_create(&daemon->options.recording, daemon->fd, &daemon->session));
	bool gone;
	return recording_session_watch(daemon->session, 0, &gone);
}

/* Begins to record, or goes on in a new file. */
static struct error *begin_file(struct daemon *daemon)
{
	AUTO(fd_close) int old_fd = TAKE_FD(daemon->fd);
	free(TAKE(daemon->name));
	struct error *err =
		store_create_recording(daemon->store, daemon->pusher, &daemon->fd, &daemon->name);
	if (err) {
		daemon->fd = TAKE_FD(old_fd);
		return err;
	}
	daemon->due_ns = clock_now_ns() + daemon->options.interval_ns;
	if (daemon->session)
		err = recording_session_rotate(daemon->session, daemon->fd);
	else
		err = begin_session(daemon);
	tidy(daemon);
	return err;
}

static struct error *stop_recording(struct daemon *daemon)
{
	struct error *err = daemon->session ? recording_session_finish(daemon->session) : NULL;
	recording_session_destroy(TAKE(daemon->session));
	if (daemon->name && lseek(daemon->fd, 0, SEEK_END) == 0)
		store_remove_recording(daemon->store, daemon->name);
	fd_close(&daemon->fd);
	free(TAKE(daemon->name));
	tidy(daemon);
	return err;
}

/* Takes `err`, and returns it. */
static struct error *note_outcome(struct daemon *daemon, struct error *err)
{
	if (err && !daemon->failure)
		notify_warn(notifier_of(daemon), "not recording, and trying again: %s",
			    err->message);
	free(daemon->failure);
	daemon->failure = err ? string_copy(err->message) : NULL;
	if (err) {
		error_discard(stop_recording(daemon));
		daemon->due_ns = clock_now_ns() + RETRY_NS;
	}
	return err;
}

struct error *daemon_create(const struct daemon_options *options, const struct store *store,
			    struct daemon **out)
{
	if (!store_lock(store))
		return error_create("a daemon is already at work in %s", store->path);
	AUTO(daemon_release) struct daemon *daemon = NEW(struct daemon);
	*daemon = (struct daemon){ store,
				   *options,
				   .listening_fd = -1,
				   .fd = -1,
				   .paused = options->paused,
				   .farewell.fd = -1 };
	if (!options->interval_ns)
		daemon->options.interval_ns = options->push.url ? PUSH_INTERVAL_NS : INTERVAL_NS;
	daemon->options.size_limit = options->size_limit ?: SIZE_LIMIT;
	daemon->options.queue_limit = options->queue_limit ?: QUEUE_LIMIT;

	/* Left to itself, malloc raises this as blocks are freed, and keeps what a busy moment
	 * took. */
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	TRY(interrupts_init(&daemon->interrupts));
	TRY(control_listen(store, &daemon->listening_fd));
	daemon->options.recording.interrupts = &daemon->interrupts;
	daemon->options.recording.stop_fd = daemon->listening_fd;
	if (options->push.url)
		TRY(pusher_create(&options->push, store, notifier_of(daemon), &daemon->pusher));
	if (daemon->paused)
		tidy(daemon);
	else
		TRY(begin_file(daemon));
	*out = TAKE(daemon);
	return NULL;
}

void daemon_destroy(struct daemon *daemon)
{
	if (!daemon)
		return;
	if (daemon->listening_fd >= 0)
		unlinkat(daemon->store->fd, STORE_SOCKET, 0);
	error_discard(stop_recording(daemon));
	pusher_destroy(daemon->pusher);
	fd_close(&daemon->listening_fd);
	store_unlock(daemon->store);
	if (daemon->farewell.fd >= 0)
		control_answer(&daemon->farewell, NULL, "");
	interrupts_deinit(&daemon->interrupts);
	free(daemon->failure);
	free(daemon);
}

static void put_push_status(struct daemon *daemon, json_t *push)
{
	struct push_status status = pusher_status(daemon->pusher);
	uint64_t files = store_trim(daemon->store, STORE_QUEUE, UINT64_MAX, NULL).files;
	json_put(push, "url", json_text(daemon->options.push.url));
	json_put(push, "sent", json_count(status.sent));
	json_put(push, "queued", json_count(files - (files && daemon->name)));
	json_put(push, "refused", json_count(status.refused));
	json_put(push, "dropped", json_count(daemon->dropped));
	json_put(push, "failure", json_text(*status.failure ? status.failure : NULL));
}

static char *status_json(struct daemon *daemon)
{
	struct store_usage usage = store_trim(daemon->store, SERIES_CURRENT, UINT64_MAX, NULL);
	const char *idle_state = daemon->paused ? "paused" : "failing";
	json_auto_t *status = json_document();
	json_put(status, "state", json_text(daemon->session ? "recording" : idle_state));
	json_put(status, "failure", json_text(daemon->failure));
	json_put(status, "pid", json_count((uint64_t)getpid()));
	json_put(status, "dir", json_text(daemon->store->path));
	json_put(status, "files", json_count(usage.files));
	json_put(status, "bytes", json_count(usage.bytes));
	json_put(status, "size_limit", json_count(daemon->options.size_limit));
	if (daemon->pusher)
		put_push_status(daemon, json_put(status, "push", json_object()));
	else
		json_put(status, "push", json_null());
	return json_dumps(status, 0);
}

/* The recordings of current/ are complete, but for `open_name`. */
static struct error *change_store(const struct store *store, enum control_verb verb,
				  const char *argument, const char *open_name)
{
	if (verb == CONTROL_SAVE)
		return store_save(store, argument, open_name);
	if (verb == CONTROL_RESET)
		store_trim(store, SERIES_CURRENT, 0, open_name);
	return NULL;
}

static struct error *carry_out(struct daemon *daemon, const struct control_request *request)
{
	switch (request->verb) {
	case CONTROL_START:
		daemon->paused = false;
		return daemon->session ? NULL : note_outcome(daemon, begin_file(daemon));
	case CONTROL_STOP:
		daemon->paused = true;
		free(TAKE(daemon->failure));
		return stop_recording(daemon);
	case CONTROL_STATUS:
		return NULL;
	default:
		if (daemon->session)
			TRY(note_outcome(daemon, begin_file(daemon)));
		return change_store(daemon->store, request->verb, request->argument, daemon->name);
	}
}

static void serve(struct daemon *daemon)
{
	struct control_request request;
	while (!daemon->ending && control_receive(daemon->listening_fd, &request)) {
		daemon->ending = request.verb == CONTROL_SHUTDOWN;
		if (daemon->ending) {
			daemon->farewell = request;
			return;
		}
		AUTO(error_release) struct error *err = carry_out(daemon, &request);
		AUTO(mem_free) char *status = status_json(daemon);
		control_answer(&request, err, status);
	}
}

/* For a second at most, so that the file's size is watched. */
static struct error *record(struct daemon *daemon)
{
	uint64_t until_ns = MIN(daemon->due_ns, clock_now_ns() + NS_PER_S);
	TRY(recording_session_watch(daemon->session, until_ns, &daemon->ending));
	uint64_t size = (uint64_t)lseek(daemon->fd, 0, SEEK_END);
	if (clock_now_ns() < daemon->due_ns && size < daemon->options.size_limit / FILES_AT_LEAST)
		return NULL;
	return begin_file(daemon);
}

static void rest(const struct daemon *daemon)
{
	struct pollfd fds[] = { { daemon->listening_fd, POLLIN },
				{ daemon->interrupts.fd, POLLIN } };
	poll(fds, ARRAY_SIZE(fds),
	     daemon->paused ? -1 :
			      (int)(elapsed_ns(clock_now_ns(), daemon->due_ns) / NS_PER_MS) + 1);
}

struct error *daemon_run(struct daemon *daemon)
{
	while (!daemon->ending && !interrupts_take(&daemon->interrupts, NULL)) {
		if (daemon->session)
			error_discard(note_outcome(daemon, record(daemon)));
		else if (!daemon->paused && clock_now_ns() >= daemon->due_ns)
			error_discard(note_outcome(daemon, begin_file(daemon)));
		else
			rest(daemon);
		serve(daemon);
	}
	return stop_recording(daemon);
}

struct error *daemon_request(const struct store *store, enum control_verb verb,
			     const char *argument, struct buffer *reply)
{
	if (verb == CONTROL_SAVE)
		TRY(store_check_name(store, argument));
	struct error *err = control_send(store, verb, argument, reply);
	if (!err || err->errnum != ESRCH || (verb != CONTROL_RESET && verb != CONTROL_SAVE) ||
	    !store_lock(store))
		return err;
	error_destroy(err);
	err = change_store(store, verb, argument, NULL);
	store_unlock(store);
	return err;
}
