/* Making a recording: joins a capture to a recorder, and runs the command under them. */
#ifndef RUN_SESSION_RECORDING_H
#define RUN_SESSION_RECORDING_H

#include "capture/capture.h"
#include "run/signals/interrupts.h"

#define REPEAT_AUTO UINT64_MAX
#define DELAY_UNTIL_ENABLED UINT64_MAX

/* Zeroed options are the defaults. They must outlive the session. */
struct recording_options {
	struct capture_options capture; /* its notifier serves the whole session */
	char *const *command; /* ends with NULL; may be empty where `capture` names whom to watch */
	uint64_t duration_ns; /* after which a command is ended; or 0 */
	uint64_t repeat; /* runs, for recording_run(); or REPEAT_AUTO */
	struct text_list calls; /* the functions to time */
	uint64_t delay_ns; /* at the start, that is left out; or DELAY_UNTIL_ENABLED */
	const char *control; /* for control_channel_init(), or NULL */
	bool takes_stdout; /* for the recording, so the command's output goes to standard error */
	const char *vmlinux;
	bool no_lines;
	bool times_exit; /* as in target_options */
	uint64_t flush_interval_ns; /* 0: a second */

	struct interrupts *interrupts;
	int stop_fd; /* when readable, the same as the end of the duration; or 0 */
	/* Called once, when the first run is under way; or NULL. An error ends the recording. */
	struct error *(*started)(void *context);
	void *context;
};

/* When the delay of a run that starts at `start_ns` is over; UINT64_MAX if no time ends one. */
static inline uint64_t recording_delay_end_ns(const struct recording_options *options,
					      uint64_t start_ns)
{
	bool is_timed = options->delay_ns && options->delay_ns != DELAY_UNTIL_ENABLED;
	return is_timed ? start_ns + options->delay_ns : UINT64_MAX;
}

/*
 * What is watched, for a heading: the command quoted for a shell, or "pid 12". The caller frees it.
 */
char *recording_subject(const struct recording_options *options);
/* How to start the command. `stdio` is as rerun_begin() gives it, or NULL. */
struct target_options recording_target_options(const struct recording_options *options,
					       const int stdio[3]);

struct run_result {
	struct target_result target; /* where a command ran and ended */
	bool cut_short; /* by the duration, `stop_fd` or the user: the exit status is not its own */
	int interrupt; /* the signal for which recording_run() left runs out, or 0 */
};

struct recording_session;

/* Writes to `fd`, which stays the caller's. Fails before anything is run if it cannot record. */
struct error *recording_session_create(const struct recording_options *options, int fd,
				       struct recording_session **out);
void recording_session_destroy(struct recording_session *session);
DEFINE_RELEASE(recording_session)

/*
 * Records one run, and may be called again for more, of whatever `command` then is. `stdio` is as
 * rerun_begin() gives it, or NULL. Where the command could not be started, `result` has the exit
 * status for that.
 */
struct error *recording_session_run(struct recording_session *session, const int stdio[3],
				    struct run_result *result);
/*
 * Instead of runs, for watching others without end: records until `until_ns`, or until `stop_fd`
 * or `interrupts` is readable, and may be called again. `gone` says that there is nobody left.
 */
struct error *recording_session_watch(struct recording_session *session, uint64_t until_ns,
				      bool *gone);
/* Between those calls: completes the file, and goes on without a gap in `fd`, even on failure. */
struct error *recording_session_rotate(struct recording_session *session, int fd);

/* Stops the capture, and completes the file. */
struct error *recording_session_finish(struct recording_session *session);

/* A whole session, with its repeats. `result` is that of the last run, after an error too. */
struct error *recording_run(const struct recording_options *options, int fd,
			    struct run_result *result);

#endif
