#include "run/overhead/trial.h"

#include "base/clock.h"
#include "base/file.h"
#include "run/overhead/ftrace.h"
#include "run/session/plain_run.h"

static struct error *run_unrecorded(const struct recording_options *options, bool with_ftrace,
				    const int stdio[3], struct run_result *result)
{
	struct target_options settings = recording_target_options(options, stdio);
	AUTO(target_release) struct target *target = NULL;
	TRY(interrupts_create_target(options->interrupts, &settings, &target));
	AUTO(ftrace_instance_deinit) struct ftrace_instance instance = { 0 };
	if (with_ftrace)
		TRY(ftrace_instance_init(&instance, &options->capture, target_pid(target)));

	return plain_run(target, options->interrupts, result);
}

static struct error *run_recorded(const struct recording_options *options, const int stdio[3],
				  struct trial *trial)
{
	AUTO(fd_close) int fd = -1;
	TRY(file_create_anonymous(&fd));
	AUTO(recording_session_release) struct recording_session *session = NULL;
	TRY(recording_session_create(options, fd, &session));
	TRY(recording_session_run(session, stdio, &trial->run));
	TRY(recording_session_finish(session));
	return profile_open(fd, &trial->profile);
}

struct error *trial_run(const struct recording_options *options, enum variant variant,
			const int stdio[3], struct trial *trial)
{
	struct recording_options varied = *options;
	varied.times_exit = true;
	varied.capture.idle = variant != VARIANT_RECORDING;
	varied.capture.all_cpus = variant == VARIANT_PER_CPU;
	if (variant == VARIANT_BARE || variant == VARIANT_FTRACE)
		TRY(run_unrecorded(&varied, variant == VARIANT_FTRACE, stdio, &trial->run));
	else
		TRY(run_recorded(&varied, stdio, trial));

	trial->wall_ns = (double)target_wall_ns(&trial->run.target);
	trial->cpu_ns = (double)target_cpu_ns(&trial->run.target);
	trial->switches = (double)target_switches(&trial->run.target);
	return NULL;
}

void trial_deinit(struct trial *trial)
{
	profile_destroy(TAKE(trial->profile));
}
