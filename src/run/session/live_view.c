#include "run/session/live_view.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/thread.h"

struct live_recording {
	struct recording_options options;
	const int *stdio;
	int file_fd, started_fd, ended_fd, stop_fd;
	pthread_t thread;
	bool running;
	struct error *failure; /* the thread's, until it has been joined */
	struct run_result result; /* likewise */
	struct profile *profile;
};

static struct error *say_started(void *context)
{
	eventfd_write(((struct live_recording *)context)->started_fd, 1);
	return NULL;
}

static struct error *record(struct live_recording *live)
{
	AUTO(recording_session_release) struct recording_session *session = NULL;
	TRY(recording_session_create(&live->options, live->file_fd, &session));
	TRY(recording_session_run(session, live->stdio, &live->result));
	return recording_session_finish(session);
}

/* The whole session lives on this thread, since ptrace answers only the thread that attached. */
static void *record_thread(void *context)
{
	struct live_recording *live = context;
	live->failure = record(live);
	eventfd_write(live->ended_fd, 1);
	return NULL;
}

static struct error *start_thread(struct live_recording *live)
{
	live->started_fd = eventfd(0, EFD_CLOEXEC);
	live->ended_fd = eventfd(0, EFD_CLOEXEC);
	live->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (live->started_fd < 0 || live->ended_fd < 0 || live->stop_fd < 0)
		return error_from_errno(errno, "creating an eventfd");
	live->options.stop_fd = live->stop_fd;
	live->options.started = say_started;
	live->options.context = live;

	/* The recording thread may wait for SIGCHLD, which this one would otherwise swallow. */
	sigset_t child;
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &child, NULL);
	live->running = thread_start(&live->thread, record_thread, live);
	return live->running ? NULL : error_create("cannot start the recording thread");
}

struct error *live_recording_start(const struct recording_options *options, int fd,
				   const int stdio[3], struct live_recording **out)
{
	AUTO(live_recording_release) struct live_recording *live = NEW(struct live_recording);
	*live = (struct live_recording){ .options = *options,
					 .stdio = stdio,
					 .file_fd = fd,
					 .started_fd = -1,
					 .ended_fd = -1,
					 .stop_fd = -1 };
	TRY(start_thread(live));

	struct pollfd watched[] = { { live->started_fd, POLLIN }, { live->ended_fd, POLLIN } };
	while (poll(watched, ARRAY_SIZE(watched), -1) < 0 && errno == EINTR)
		;
	if (watched[1].revents)
		TRY(live_recording_stop(live));
	TRY(profile_open(live->file_fd, &live->profile));
	*out = TAKE(live);
	return NULL;
}

void live_recording_destroy(struct live_recording *live)
{
	if (!live)
		return;
	error_discard(live_recording_stop(live));
	profile_destroy(live->profile);
	fd_close(&live->started_fd);
	fd_close(&live->ended_fd);
	fd_close(&live->stop_fd);
	free(live);
}

struct profile *live_recording_profile(const struct live_recording *live)
{
	return live->profile;
}

int live_recording_ended_fd(const struct live_recording *live)
{
	return live->ended_fd;
}

const struct run_result *live_recording_result(const struct live_recording *live)
{
	return &live->result;
}

struct error *live_recording_stop(struct live_recording *live)
{
	if (live->running) {
		eventfd_write(live->stop_fd, 1);
		pthread_join(live->thread, NULL);
		live->running = false;
	}
	return TAKE(live->failure);
}
