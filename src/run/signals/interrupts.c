#include "run/signals/interrupts.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "run/signals/relay.h"

struct relay_thread {
	pthread_t id;
	bool started;
	int news_fd; /* the owner's `fd` */
	int wake_fd; /* the rest has changed */
	pthread_mutex_t lock; /* for the rest */
	struct relay relay;
	bool dismissed;
};

/* What a user sends to stop or end a job. */
static const int keyboard_signals[] = {
	SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU
};

static void *run_relay(void *context)
{
	struct relay_thread *thread = context;
	struct relay *relay = &thread->relay;
	pthread_mutex_lock(&thread->lock);
	while (!thread->dismissed) {
		uint64_t next_ns = relay_step(relay);
		if (!relay->target && relay->arrivals.count)
			eventfd_write(thread->news_fd, 1);
		struct pollfd fds[] = { { thread->wake_fd, POLLIN },
					{ relay->signal_fd, POLLIN },
					{ relay->witness.fd, POLLIN } };
		pthread_mutex_unlock(&thread->lock);
		struct timespec timeout = timespec_from_ns(elapsed_ns(clock_now_ns(), next_ns));
		ppoll(fds, ARRAY_SIZE(fds), next_ns == UINT64_MAX ? NULL : &timeout, NULL);
		eventfd_read(thread->wake_fd, &(eventfd_t){ 0 });
		pthread_mutex_lock(&thread->lock);
	}
	pthread_mutex_unlock(&thread->lock);
	return NULL;
}

static void unlock_and_wake(struct relay_thread *thread)
{
	pthread_mutex_unlock(&thread->lock);
	eventfd_write(thread->wake_fd, 1);
}

static struct error *start_relay(struct interrupts *interrupts, sigset_t *signals)
{
	/* The capture waits for the first, and our own faults need their handlers. */
	sigdelset(signals, SIGCHLD);
	sigdelset(signals, SIGSEGV);
	sigdelset(signals, SIGBUS);
	struct relay_thread *thread = NEW(struct relay_thread);
	*thread = (struct relay_thread){ .news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
					 .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
					 .lock = PTHREAD_MUTEX_INITIALIZER };
	*interrupts = (struct interrupts){ .fd = thread->news_fd, .thread = thread };
	target_origin_save(&interrupts->origin);
	TRY(relay_init(&thread->relay, signals, &interrupts->origin.ignored));
	pthread_sigmask(SIG_BLOCK, signals, NULL);
	thread->started = thread->news_fd >= 0 && thread->wake_fd >= 0 &&
			  thread_start(&thread->id, run_relay, thread);
	return thread->started ? NULL : error_from_errno(errno, "watching for signals");
}

struct error *interrupts_init(struct interrupts *interrupts)
{
	sigset_t signals;
	sigfillset(&signals);
	return start_relay(interrupts, &signals);
}

struct error *interrupts_init_beside_screen(struct interrupts *interrupts)
{
	/* After a crash, its handlers give the terminal back. */
	static const int screen_signals[] = { SIGWINCH, SIGABRT, SIGFPE, SIGILL };
	sigset_t signals;
	sigfillset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(keyboard_signals); i++)
		sigdelset(&signals, keyboard_signals[i]);
	for (size_t i = 0; i < ARRAY_SIZE(screen_signals); i++)
		sigdelset(&signals, screen_signals[i]);
	return start_relay(interrupts, &signals);
}

void interrupts_deinit(struct interrupts *interrupts)
{
	AUTO(mem_free) struct relay_thread *thread = TAKE(interrupts->thread);
	if (!thread)
		return;
	pthread_mutex_lock(&thread->lock);
	thread->dismissed = true;
	unlock_and_wake(thread);
	if (thread->started)
		pthread_join(thread->id, NULL);
	relay_deinit(&thread->relay);
	fd_close(&thread->wake_fd);
	fd_close(&interrupts->fd);

	/* Any other that comes late was meant for the target, and must not cost us its status. */
	sigset_t restored;
	sigemptyset(&restored);
	for (size_t i = 0; i < ARRAY_SIZE(keyboard_signals); i++)
		if (!sigismember(&interrupts->origin.blocked, keyboard_signals[i]))
			sigaddset(&restored, keyboard_signals[i]);
	while (sigtimedwait(&restored, NULL, &(struct timespec){ 0 }) > 0)
		continue;
	pthread_sigmask(SIG_UNBLOCK, &restored, NULL);
}

struct error *interrupts_create_target(struct interrupts *interrupts,
				       const struct target_options *options, struct target **out)
{
	struct target_options complete = *options;
	complete.origin = &interrupts->origin;
	TRY(target_create(&complete, out));
	struct relay_thread *thread = interrupts->thread;
	pthread_mutex_lock(&thread->lock);
	struct error *err = relay_set_target(&thread->relay, target_pid(*out));
	target_spare(*out, thread->relay.witness.pid);
	unlock_and_wake(thread);
	return err;
}

bool interrupts_take(struct interrupts *interrupts, const struct target *target)
{
	struct relay_thread *thread = interrupts->thread;
	struct relay *relay = &thread->relay;
	pthread_mutex_lock(&thread->lock);
	eventfd_read(thread->news_fd, &(eventfd_t){ 0 });
	/* The signal that has just ended the target may not have woken the thread yet. */
	relay_collect(relay);
	bool has_work = relay->arrivals.count;
	int number = relay->interrupt;
	relay->interrupt = 0;
	if (!target)
		number = relay_take_fatal(relay) ?: number;
	interrupts->signal = number ?: interrupts->signal;
	pthread_mutex_unlock(&thread->lock);
	if (has_work)
		eventfd_write(thread->wake_fd, 1);
	return !target && number;
}
