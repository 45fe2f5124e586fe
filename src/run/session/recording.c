#include "run/session/recording.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/probe/entry_stop.h"
#include "event/machine.h"
#include "profile/sharing.h"
#include "record/live.h"
#include "record/recorder.h"
#include "run/probes/call_timer.h"
#include "run/session/control.h"
#include "run/session/rerun.h"
#include "run/session/unwatched.h"

/* With this many samples, every share is known to within three points. */
#define AUTO_SAMPLES 1000
#define AUTO_TIME_LIMIT_NS (28 * NS_PER_S)
/* Free descriptors: for any method to load, and then for the target's binaries and /proc. */
#define DESCRIPTORS_TO_BEGIN 48
#define DESCRIPTORS_TO_RECORD 16

struct recording_session {
	const struct recording_options *options;
	struct raw_sink sink;
	struct capture *capture;
	struct call_timer *calls; /* NULL without --calls */
	struct unwatched unwatched;
	struct host host;
	struct profile_writer *writer;
	struct recorder *recorder;
	int wake_fd; /* an epoll of all that ends a run */
	struct control_channel control;
	bool told_to_stop;
	uint64_t enable_at_ns; /* the end of the delay, or UINT64_MAX */
	unsigned int runs;
	bool stopped; /* the capture */
	uint64_t deadline_ns, flush_ns, cpu_start_ns;
};

static bool has_command(const struct recording_options *options)
{
	return options->command && options->command[0];
}

static void deliver_to_recorder(void *context, const struct raw_event *event)
{
	struct recording_session *session = context;
	recorder_handle(session->recorder, event);
}

static void deliver(void *context, const struct raw_event *event)
{
	struct recording_session *session = context;
	unwatched_deliver(&session->unwatched, event);
	if (session->calls)
		call_timer_see(session->calls, event);
}

static void append_ids(struct buffer *text, const char *flag, const struct id_list *ids)
{
	for (size_t i = 0; i < ids->count; i++)
		buffer_printf(text, "%s%" PRIu32, i ? "," : flag, ids->items[i]);
}

char *recording_subject(const struct recording_options *options)
{
	const struct capture_options *capture = &options->capture;
	AUTO(vector_deinit) struct buffer text = { 0 };
	append_ids(&text, " pid ", &capture->pids);
	append_ids(&text, " tid ", &capture->tids);
	append_ids(&text, " CPU ", &capture->cpus);
	if (capture->cgroup)
		buffer_printf(&text, " cgroup %s", capture->cgroup);
	if (!text.count && capture->all_cpus)
		buffer_append_text(&text, " all CPUs");
	for (char *const *word = options->command; !capture_watches_others(capture) && *word;
	     word++) {
		buffer_append_text(&text, " ");
		text_append_shell_word(&text, *word);
	}
	return string_copy(buffer_text(&text) + 1);
}

static struct error *wake_on(struct recording_session *session, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };
	if (fd > 0 && epoll_ctl(session->wake_fd, EPOLL_CTL_ADD, fd, &event))
		return error_from_errno(errno, "watching for the end of the run");
	return NULL;
}

/* Without them a method would be refused for a false reason, or code would go unnamed. */
static struct error *require_descriptors(const struct recording_session *session, rlim_t wanted)
{
	AUTO(fd_close) int first_free = fcntl(session->wake_fd, F_DUPFD_CLOEXEC, 0);
	struct rlimit limit;
	if (first_free < 0 ||
	    (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)first_free + wanted > limit.rlim_cur))
		return error_from_errno(EMFILE, "cannot record");
	return NULL;
}

struct error *recording_session_create(const struct recording_options *options, int fd,
				       struct recording_session **out)
{
	if (!has_command(options) && !capture_watches_others(&options->capture))
		return error_advise(error_usage("nothing to record"),
				    "give a program to run, or -p PID, or -a for the whole system");
	AUTO(recording_session_release) struct recording_session *session =
		NEW(struct recording_session);
	session->options = options;
	session->sink = (struct raw_sink){ deliver, session };
	session->wake_fd = epoll_create1(EPOLL_CLOEXEC);
	if (session->wake_fd < 0)
		return error_from_errno(errno, "creating an epoll");
	TRY(wake_on(session, options->stop_fd));
	TRY(wake_on(session, options->interrupts->fd));
	TRY(control_channel_init(&session->control, options->control, options->capture.notifier));
	TRY(wake_on(session, session->control.fd));
	event_raise_file_limit();
	TRY(require_descriptors(session, DESCRIPTORS_TO_BEGIN));
	live_host_init(&session->host);
	if (options->calls.count)
		TRY(call_timer_create(&options->calls, &options->capture, &session->unwatched.sink,
				      &session->calls));
	TRY(capture_create(&options->capture, &session->sink, &session->capture));
	session->unwatched = (struct unwatched){ capture_source(session->capture),
						 { deliver_to_recorder, session } };

	session->writer = profile_writer_create(fd);
	profile_writer_pause(session->writer, 0, options->delay_ns);
	AUTO(mem_free) char *subject = recording_subject(options);
	profile_writer_recording(session->writer)->command =
		profile_intern_string(session->writer, subject);
	AUTO(mem_free) char *public_name = capture_watches_others(&options->capture) ?
						   NULL :
						   public_name_of_command(options->command);
	profile_writer_recording(session->writer)->public_command =
		profile_intern_string(session->writer, public_name);
	live_describe_machine(session->writer, clock_now_ns());
	session->recorder = recorder_create(&(struct recorder_options){
		.source = capture_source(session->capture),
		.host = &session->host,
		.writer = session->writer,
		.notifier = options->capture.notifier,
		.vmlinux = options->vmlinux,
		.own_pid = capture_source(session->capture)->system_wide ? (uint32_t)getpid() : 0,
		.no_lines = options->no_lines,
	});
	struct error *err = profile_writer_flush(session->writer);
	if (err)
		return error_wrap(err, "saving the recording");
	*out = TAKE(session);
	return NULL;
}

void recording_session_destroy(struct recording_session *session)
{
	if (!session)
		return;
	call_timer_destroy(session->calls);
	capture_destroy(session->capture);
	unwatched_deinit(&session->unwatched);
	recorder_destroy(session->recorder);
	profile_writer_destroy(session->writer);
	live_host_deinit(&session->host);
	control_channel_deinit(&session->control);
	fd_close(&session->wake_fd);
	free(session);
}

static void note_own_cost(struct recording_session *session)
{
	profile_writer_recording(session->writer)->recorder_cpu_ns =
		clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - session->cpu_start_ns;
}

static void plan_flush(struct recording_session *session)
{
	session->flush_ns = clock_now_ns() + (session->options->flush_interval_ns ?: NS_PER_S);
}

static struct error *flush(struct recording_session *session)
{
	uint64_t now_ns = clock_now_ns();
	plan_flush(session);
	capture_sync(session->capture);
	note_own_cost(session);
	struct error *err = recorder_flush(session->recorder, now_ns);
	return err ? error_wrap(err, "saving the recording") : NULL;
}

/* Or until something wakes it, or the next flush is done. */
static struct error *record_until(struct recording_session *session, uint64_t until_ns)
{
	if (session->calls)
		until_ns = MIN(until_ns, clock_now_ns() + CALL_TIMER_INTERVAL_NS);
	uint64_t poll_ns = recorder_poll(session->recorder, clock_now_ns());
	until_ns = MIN(until_ns, MIN(poll_ns, session->flush_ns));
	TRY(capture_run(session->capture, until_ns, session->wake_fd));
	if (session->calls)
		call_timer_collect(session->calls, MIN(until_ns, clock_now_ns()));
	return clock_now_ns() >= session->flush_ns ? flush(session) : NULL;
}

static bool wait_readable(int fd, int timeout_ms)
{
	return fd > 0 && poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms) > 0;
}

/* The flush settles every thread's totals, on the side of the change where they belong. */
static struct error *set_paused(struct recording_session *session, bool paused)
{
	session->enable_at_ns = UINT64_MAX;
	if (session->stopped)
		return NULL;
	TRY(flush(session));
	uint64_t start_ns = profile_writer_recording(session->writer)->clock_start_ns;
	profile_writer_pause(session->writer, elapsed_ns(start_ns, clock_now_ns()), paused);
	return NULL;
}

static struct error *obey_control(struct recording_session *session)
{
	struct control_channel *control = &session->control;
	enum control_request request = control_channel_take(control);
	if (control->has_ended)
		epoll_ctl(session->wake_fd, EPOLL_CTL_DEL, control->fd, NULL);
	struct error *err = NULL;
	if (request == CONTROL_ENABLE || request == CONTROL_DISABLE ||
	    clock_now_ns() >= session->enable_at_ns)
		err = set_paused(session, request == CONTROL_DISABLE);
	session->told_to_stop |= request == CONTROL_STOP;
	if (request)
		control_channel_answer(control);
	return err;
}

enum ending { ENDING_NONE, ENDING_NATURAL, ENDING_CUT_SHORT };

static enum ending ending_now(struct recording_session *session, const struct target *target)
{
	const struct recording_options *options = session->options;
	bool interrupted = interrupts_take(options->interrupts, target);
	if (target ? target_has_exited(target) : capture_is_idle(session->capture))
		return ENDING_NATURAL;
	if (interrupted || session->told_to_stop || clock_now_ns() >= session->deadline_ns ||
	    wait_readable(options->stop_fd, 0) ||
	    (capture_watches_others(&options->capture) && capture_is_idle(session->capture)))
		return ENDING_CUT_SHORT;
	return ENDING_NONE;
}

static struct error *watch(struct recording_session *session, const struct target *target,
			   enum ending *ending)
{
	const struct recording_options *options = session->options;
	if (session->runs++ == 0) {
		session->deadline_ns =
			options->duration_ns ? clock_now_ns() + options->duration_ns : UINT64_MAX;
		session->enable_at_ns = recording_delay_end_ns(
			options, profile_writer_recording(session->writer)->clock_start_ns);
		plan_flush(session);
		if (options->started)
			TRY(options->started(options->context));
	}
	while ((*ending = ending_now(session, target)) == ENDING_NONE) {
		TRY(record_until(session, MIN(session->deadline_ns, session->enable_at_ns)));
		TRY(obey_control(session));
	}
	return NULL;
}

static void begin_run(struct recording_session *session, pid_t pid, uint64_t time_ns)
{
	if (!session->runs) {
		live_describe_machine(session->writer, time_ns);
		session->cpu_start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	}
	recorder_begin_run(session->recorder, (uint32_t)pid, time_ns);
}

struct target_options recording_target_options(const struct recording_options *options,
					       const int stdio[3])
{
	return (struct target_options){
		.argv = options->command,
		.stdin_fd = stdio ? MAX(stdio[0], 0) : 0,
		.stdout_fd = (stdio ? MAX(stdio[1], 0) : 0) ?:
				     (options->takes_stdout ? STDERR_FILENO : 0),
		.stderr_fd = stdio ? MAX(stdio[2], 0) : 0,
		.times_exit = options->times_exit,
	};
}

static struct error *create_target(struct recording_session *session, const int stdio[3],
				   struct target **out)
{
	struct target_options target = recording_target_options(session->options, stdio);
	target.environment = capture_environment(session->capture, target.argv[0]);
	target.adopt_orphans = true;
	target.stagger_ns = session->runs ? capture_stagger_ns(session->capture) : 0;
	TRY(interrupts_create_target(session->options->interrupts, &target, out));
	return wake_on(session, target_exit_fd(*out));
}

/* The time for which we hold the program to set its probes is no part of its run. */
static struct error *launch_with_probes(struct recording_session *session, pid_t child)
{
	uint64_t held_ns[2];
	TRY(call_timer_launch(session->calls, child, held_ns));
	uint64_t start_ns = profile_writer_recording(session->writer)->clock_start_ns;
	profile_writer_hold(session->writer, elapsed_ns(start_ns, held_ns[0]),
			    elapsed_ns(start_ns, held_ns[1]));
	return NULL;
}

/* Starts the capture, and the target if there is one. */
static struct error *start(struct recording_session *session, struct target *target,
			   struct run_result *result)
{
	bool others = capture_watches_others(&session->options->capture);
	if (others)
		begin_run(session, target ? target_pid(target) : 0, clock_now_ns());
	if (!session->runs)
		TRY(capture_start(session->capture));
	if (target)
		TRY(capture_watch(session->capture, target_pid(target)));
	TRY(require_descriptors(session, DESCRIPTORS_TO_RECORD));
	if (session->calls)
		TRY(others ? call_timer_attach(session->calls) :
			     entry_stop_request(target_pid(target)));
	if (!target)
		return NULL;

	struct error *err = target_run(target);
	if (!err && !others) {
		begin_run(session, target_pid(target), target_started_ns(target));
		err = session->calls ? launch_with_probes(session, target_pid(target)) : NULL;
	}
	if (err)
		error_discard(target_wait(target, &result->target));
	return err;
}

/* Our failure is no reason to disturb the target, which the user is still waiting for. */
static void see_out(struct recording_session *session, const struct target *target)
{
	while (!target_has_exited(target)) {
		interrupts_take(session->options->interrupts, target);
		if (clock_now_ns() >= session->deadline_ns ||
		    wait_readable(session->options->stop_fd, 0))
			target_terminate(target);
		/* A program that steers us waits for each answer. */
		error_discard(obey_control(session));
		wait_readable(session->wake_fd, 100);
	}
}

static struct error *end_run(struct recording_session *session, struct target *target,
			     enum ending ending, struct run_result *result)
{
	const struct capture_options *capture = &session->options->capture;
	uint64_t end_ns = clock_now_ns();
	result->cut_short = ending != ENDING_NATURAL;
	if (result->cut_short)
		capture_stop(session->capture);
	else
		capture_sync(session->capture);
	session->stopped = result->cut_short;
	if (session->calls)
		call_timer_end_run(session->calls, end_ns);

	if (target && result->cut_short)
		target_terminate(target);
	if (target) {
		TRY(target_wait(target, &result->target));
		interrupts_take(session->options->interrupts, target);
	}

	bool exited = target && !result->cut_short;
	struct run_usage usage = { timeval_ns(result->target.usage.ru_utime),
				   timeval_ns(result->target.usage.ru_stime) };
	/* The command shared our memory until its exec, so a peak that is no higher may be ours. */
	struct rusage own;
	if (getrusage(RUSAGE_SELF, &own) == 0 && result->target.usage.ru_maxrss > own.ru_maxrss)
		usage.peak_rss_bytes = (uint64_t)result->target.usage.ru_maxrss * 1024;
	bool usage_is_of_the_watched =
		exited && !capture_watches_others(capture) && !capture->no_children;
	if (usage_is_of_the_watched)
		unwatched_end_run(&session->unwatched);
	recorder_end_run(session->recorder, end_ns, usage_is_of_the_watched ? &usage : NULL);
	struct recording *recording = profile_writer_recording(session->writer);
	recording->flags |= exited ? RECORDING_EXITED : 0;
	recording->exit_status = exited ? (uint32_t)result->target.exit_status : 0;
	return NULL;
}

struct error *recording_session_run(struct recording_session *session, const int stdio[3],
				    struct run_result *result)
{
	*result = (struct run_result){ 0 };
	AUTO(target_release) struct target *target = NULL;
	if (has_command(session->options))
		TRY(create_target(session, stdio, &target));
	TRY(start(session, target, result));

	enum ending ending;
	struct error *err = watch(session, target, &ending);
	if (!err)
		return end_run(session, target, ending, result);
	capture_stop(session->capture);
	session->stopped = true;
	call_timer_destroy(TAKE(session->calls));
	if (!target || target_has_exited(target))
		return err;
	notify_warn(session->options->capture.notifier,
		    "no longer recording, while the program goes on: %s", err->message);
	see_out(session, target);
	return err;
}

struct error *recording_session_watch(struct recording_session *session, uint64_t until_ns,
				      bool *gone)
{
	if (!session->runs) {
		TRY(start(session, NULL, NULL));
		session->runs++;
		plan_flush(session);
	}
	while (!(*gone = capture_is_idle(session->capture)) && clock_now_ns() < until_ns &&
	       !wait_readable(session->wake_fd, 0))
		TRY(record_until(session, until_ns));
	return NULL;
}

struct error *recording_session_rotate(struct recording_session *session, int fd)
{
	uint64_t now_ns = clock_now_ns();
	capture_sync(session->capture);
	note_own_cost(session);
	session->cpu_start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	AUTO(profile_writer_release) struct profile_writer *old_writer = session->writer;
	session->writer = profile_writer_create(fd);
	struct error *err = recorder_rotate(session->recorder, now_ns, session->writer);
	return err ? error_wrap(err, "saving the recording") : NULL;
}

struct error *recording_session_finish(struct recording_session *session)
{
	if (!session->stopped)
		capture_stop(session->capture);
	session->stopped = true;
	unwatched_finish(&session->unwatched);
	note_own_cost(session);
	struct error *err = recorder_finish(session->recorder);
	return err ? error_wrap(err, "saving the recording") : NULL;
}

static bool wants_another_run(const struct recording_session *session, uint64_t taken_ns)
{
	const struct recording_options *options = session->options;
	if (options->repeat != REPEAT_AUTO)
		return session->runs < options->repeat;
	return recorder_sample_count(session->recorder) < AUTO_SAMPLES &&
	       taken_ns + taken_ns / session->runs < AUTO_TIME_LIMIT_NS;
}

static struct error *run_repeatedly(struct recording_session *session, struct run_result *result)
{
	const struct notifier *notifier = session->options->capture.notifier;
	AUTO(rerun_deinit) struct rerun rerun = { 0 };
	TRY(rerun_init(&rerun, notifier));
	uint64_t start_ns = clock_now_ns();
	for (;;) {
		int stdio[3];
		rerun_begin(&rerun, stdio);
		TRY(recording_session_run(session, stdio, result));
		if (result->cut_short)
			break;
		struct error *changed = rerun_end(&rerun, result->target.exit_status);
		if (changed && !session->options->interrupts->signal) {
			notify_error(notifier, changed);
			break;
		}
		error_destroy(changed);
		if (!wants_another_run(session, clock_now_ns() - start_ns))
			break;
		result->interrupt = session->options->interrupts->signal;
		if (result->interrupt)
			break;
	}
	return NULL;
}

struct error *recording_run(const struct recording_options *options, int fd,
			    struct run_result *result)
{
	*result = (struct run_result){ 0 };
	if (options->repeat > 1 &&
	    (!has_command(options) || capture_watches_others(&options->capture)))
		return error_usage("--repeat reruns a program that we start; it does not go with "
				   "-p, -t, -a, -C or -G");
	if (options->repeat > 1 && (options->delay_ns || options->control))
		return error_usage(
			"-D and --control steer one run, so they do not go with --repeat");
	AUTO(recording_session_release) struct recording_session *session = NULL;
	TRY(recording_session_create(options, fd, &session));
	assert(session);
	/* Loading a method takes a while. A run that is doomed must not displace the last
	 * recording. */
	struct interrupts *interrupts = options->interrupts;
	if (has_command(options) && interrupts_take(interrupts, NULL) &&
	    !sigismember(&interrupts->origin.ignored, interrupts->signal)) {
		result->interrupt = interrupts->signal;
		return error_create("interrupted before the program was started");
	}
	TRY(run_repeatedly(session, result));
	return recording_session_finish(session);
}
