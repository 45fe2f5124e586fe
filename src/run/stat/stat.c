#include "run/stat/stat.h"

#include <poll.h>

#include "base/clock.h"
#include "capture/method.h"
#include "run/session/control.h"
#include "run/session/plain_run.h"
#include "run/session/rerun.h"
#include "run/stat/metrics.h"
#include "run/stat/offspring.h"
#include "run/stat/regions.h"
#include "run/stat/syscalls.h"
#include "run/stat/tally.h"

/* How often to look whether processes that we did not start have ended. */
#define ATTACHED_CHECK_NS (50 * NS_PER_MS)
/* Less than this may be what processes use on their way out. */
#define UNCOUNTED_LEAST_NS (50 * NS_PER_MS)

/* What lasts over all runs. */
struct study {
	const struct stat_options *options;
	struct stat_result *result;
	struct plan plan;
	struct rerun rerun;
	struct region_watch regions;
	struct control_channel control;
	uint64_t deadline_ns;
	bool is_over;
};

struct run {
	struct study *study;
	struct target *target; /* or NULL */
	struct scope scope;
	struct counters counters;
	struct offspring *offspring; /* or NULL */
	struct syscalls *syscalls; /* or NULL */
	uint64_t start_ns;
	uint64_t enable_at_ns; /* the end of the delay, or UINT64_MAX */
	uint64_t paused_at_ns; /* 0 while it counts */
	uint64_t paused_ns; /* in the pauses that have ended */
	uint64_t interval_count, interval_start_ns;
	struct counter_reading *interval_start; /* or NULL for zeros */
};

static void run_deinit(struct run *run)
{
	syscalls_destroy(run->syscalls);
	offspring_destroy(run->offspring);
	counters_deinit(&run->counters);
	scope_deinit(&run->scope);
	target_destroy(run->target);
	free(run->interval_start);
}

static struct error *run_open(struct run *run, unsigned int pass)
{
	struct study *study = run->study;
	const struct stat_options *options = study->options;
	struct stat_result *result = study->result;
	if (options->watch.command[0]) {
		int stdio[3];
		rerun_begin(&study->rerun, stdio);
		struct target_options target = recording_target_options(&options->watch, stdio);
		target.environment = study->regions.environment;
		target.adopt_orphans = options->watch.duration_ns;
		TRY(interrupts_create_target(options->watch.interrupts, &target, &run->target));
	}
	TRY(scope_init(&run->scope, &options->watch.capture,
		       run->target ? target_pid(run->target) : 0));

	bool by_offspring = run->scope.is_our_child && options->split == SPLIT_BY_THREAD;
	if (by_offspring)
		scope_spread(&run->scope);
	run->counters = (struct counters){ .plan = &study->plan,
					   .scope = &run->scope,
					   .pass = pass,
					   .is_delayed = options->watch.delay_ns,
					   .prepare = by_offspring ? offspring_prepare : NULL };
	TRY(counters_open(&run->counters, &result->counters));
	if (by_offspring)
		TRY(offspring_create(&run->counters, &run->offspring));
	else if (options->split && !result->counters.rows.count)
		tally_add_rows(&run->scope, &result->counters);
	if (options->syscalls.count)
		TRY(syscalls_create(options, &run->scope, &result->syscalls, &run->syscalls));
	return NULL;
}

static void clear_counts(struct stat_table *table)
{
	size_t size = table->events.count * sizeof(*table->whole.counts);
	memset(table->whole.counts, 0, size);
	vector_for_each(row, &table->rows)
		memset(row->counts, 0, size);
}

/* Intervals go with a single run, so the result's table is free until its end. */
static void end_interval(struct run *run, uint64_t now_ns)
{
	const struct stat_options *options = run->study->options;
	size_t count = run->scope.places.count * run->study->plan.events.id_count;
	struct counter_reading *readings = counters_read(&run->counters);
	AUTO(mem_free) struct counter_reading *changes =
		TAKE(run->interval_start) ?: mem_alloc(count, sizeof(*changes));
	for (size_t i = 0; i < count; i++)
		changes[i] = reading_since(changes[i], readings[i]);

	struct stat_result interval = *run->study->result;
	interval.elapsed_ns = now_ns - run->start_ns;
	moments_add(&interval.wall_ns, (double)(now_ns - run->interval_start_ns));
	tally_readings(&run->counters, changes, &interval.counters);
	stat_table_complete(&interval.counters, interval.wall_ns.mean);
	metrics_compute(&interval.metrics, &interval.counters, interval.wall_ns.mean);
	options->report_interval(options->context, &interval);
	run->interval_count++;
	clear_counts(&interval.counters);
	run->interval_start = readings;
	run->interval_start_ns = now_ns;
}

static bool has_all_intervals(const struct run *run)
{
	uint64_t wanted = run->study->options->interval_count;
	return wanted && run->interval_count >= wanted;
}

static bool may_pause(const struct stat_options *options)
{
	return options->watch.delay_ns || options->watch.control;
}

static void set_counting(struct run *run, bool counting)
{
	counters_enable(&run->counters, counting);
	uint64_t now_ns = clock_now_ns();
	if (run->paused_at_ns)
		run->paused_ns += elapsed_ns(run->paused_at_ns, now_ns);
	run->paused_at_ns = counting ? 0 : now_ns;
	run->enable_at_ns = UINT64_MAX;
}

/* Returns whether to stop. */
static bool obey_control(struct run *run)
{
	enum control_request request = control_channel_take(&run->study->control);
	if (request == CONTROL_ENABLE || request == CONTROL_DISABLE)
		set_counting(run, request == CONTROL_ENABLE);
	else if (clock_now_ns() >= run->enable_at_ns)
		set_counting(run, true);
	if (request)
		control_channel_answer(&run->study->control);
	return request == CONTROL_STOP;
}

enum ending { ENDING_NATURAL, ENDING_CUT_SHORT };

static enum ending run_watch(struct run *run)
{
	const struct stat_options *options = run->study->options;
	const struct capture_options *watched = &options->watch.capture;
	struct feed *feeds[] = { run->offspring ? offspring_feed(run->offspring) : NULL,
				 run->syscalls ? syscalls_feed(run->syscalls) : NULL };
	const struct control_channel *control = &run->study->control;
	struct pollfd fds[] = { { -1, POLLIN },
				{ feeds[0] ? feeds[0]->fd : -1, POLLIN },
				{ feeds[1] ? feeds[1]->fd : -1, POLLIN },
				{ run->target ? target_exit_fd(run->target) : -1, POLLIN },
				{ options->watch.interrupts->fd, POLLIN } };
	uint64_t tick_ns = options->interval_ns ? run->start_ns + options->interval_ns : UINT64_MAX;
	bool has_orphans = run->target && options->watch.duration_ns;
	for (;;) {
		fds[0].fd = control->fd && !control->has_ended ? control->fd : -1;
		uint64_t due_ns = MIN(MIN(tick_ns, run->enable_at_ns), run->study->deadline_ns);
		uint64_t wait_ns =
			MIN(elapsed_ns(clock_now_ns(), due_ns),
			    capture_is_attached(watched) || has_orphans ? ATTACHED_CHECK_NS :
									  60 * NS_PER_S);
		struct timespec timeout = timespec_from_ns(wait_ns);
		ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL);
		if (has_orphans)
			target_reap_orphans(target_pid(run->target));

		bool interrupted = interrupts_take(options->watch.interrupts, run->target);
		if (run->target && target_has_exited(run->target))
			return ENDING_NATURAL;
		uint64_t now_ns = clock_now_ns();
		if (interrupted || now_ns >= run->study->deadline_ns || scope_has_ended(watched) ||
		    obey_control(run))
			return ENDING_CUT_SHORT;
		for (size_t i = 0; i < ARRAY_SIZE(feeds); i++) {
			if (feeds[i])
				feed_drain(feeds[i]);
		}
		if (now_ns >= tick_ns)
			end_interval(run, now_ns);
		if (has_all_intervals(run))
			return ENDING_CUT_SHORT;
		while (tick_ns <= now_ns)
			tick_ns += options->interval_ns;
	}
}

/* A task's counters are enabled while it runs, so their time should match the kernel's account. */
static void warn_of_uncounted(const struct run *run, const struct counter_reading *readings,
			      const struct target_result *ended)
{
	size_t ids = run->study->plan.events.id_count;
	uint64_t counted_ns = 0, used_ns = target_cpu_ns(ended);
	for (size_t id = 0; id < ids; id++) {
		uint64_t enabled_ns = 0;
		for (size_t place = 0; place < run->scope.places.count; place++)
			enabled_ns += readings[place * ids + id].enabled_ns;
		counted_ns = MAX(counted_ns, enabled_ns);
	}
	if (counted_ns && used_ns > counted_ns + counted_ns / 2 + UNCOUNTED_LEAST_NS)
		notify_warn(
			run->study->options->watch.capture.notifier,
			"the counts cover only %s of %s of CPU time: the kernel ends counting at a "
			"setuid, setgid or unreadable program",
			format_duration(counted_ns).text, format_duration(used_ns).text);
}

static void run_tally(struct run *run, uint64_t end_ns, const struct target_result *ended)
{
	struct study *study = run->study;
	struct stat_result *result = study->result;
	if (study->options->interval_ns && !has_all_intervals(run))
		end_interval(run, end_ns);
	uint64_t wall_ns = elapsed_ns(run->paused_ns, end_ns - run->start_ns);
	moments_add(&result->wall_ns, (double)wall_ns);
	if (study->options->lists_runs)
		vector_push(&result->run_wall_ns, wall_ns);

	AUTO(mem_free) struct counter_reading *readings = counters_read(&run->counters);
	tally_readings(&run->counters, readings, &result->counters);
	if (run->offspring)
		notify_error(study->options->watch.capture.notifier,
			     offspring_fill(run->offspring, readings, &result->counters));
	/* The kernel's accounting goes on through a pause. */
	if (ended && run->scope.is_our_child && !may_pause(study->options)) {
		moments_add(&result->user_ns, (double)timeval_ns(ended->usage.ru_utime));
		moments_add(&result->system_ns, (double)timeval_ns(ended->usage.ru_stime));
		if (run->scope.inherit && !run->counters.pass)
			tally_usage(&study->plan, ended, &result->counters);
		if (run->scope.inherit && result->wall_ns.count == 1)
			warn_of_uncounted(run, readings, ended);
	}
	result->repeats += !run->counters.pass;
}

static struct error *run_once(struct study *study, unsigned int pass)
{
	const struct recording_options *options = &study->options->watch;
	AUTO(run_deinit) struct run run = { .study = study };
	TRY(run_open(&run, pass));

	if (run.syscalls)
		syscalls_start(run.syscalls);
	counters_start(&run.counters);
	run.start_ns = clock_now_ns();
	struct target_result ended = { 0 };
	struct error *err = run.target ? target_run(run.target) : NULL;
	if (err) {
		error_discard(target_wait(run.target, &ended));
		study->result->exit_status = ended.exit_status;
		return err;
	}
	if (run.scope.is_our_child)
		run.start_ns = target_started_ns(run.target);
	run.interval_start_ns = run.start_ns;
	run.enable_at_ns = recording_delay_end_ns(options, run.start_ns);
	run.paused_at_ns = options->delay_ns ? run.start_ns : 0;
	if (options->duration_ns)
		study->deadline_ns = MIN(study->deadline_ns, run.start_ns + options->duration_ns);

	enum ending ending = run_watch(&run);
	uint64_t end_ns = clock_now_ns();
	set_counting(&run, false);
	if (run.syscalls)
		syscalls_finish(run.syscalls);
	if (run.target && ending == ENDING_CUT_SHORT)
		target_terminate(run.target);
	if (run.target) {
		TRY(target_wait(run.target, &ended));
		interrupts_take(options->interrupts, run.target);
	}

	study->is_over = ending != ENDING_NATURAL || options->interrupts->signal;
	study->result->exit_status = ending == ENDING_NATURAL ? ended.exit_status : 0;
	study->result->signal = ending == ENDING_NATURAL ? ended.signal : 0;
	bool is_first = !study->result->wall_ns.count;
	if (!study->is_over && (err = rerun_end(&study->rerun, ended.exit_status))) {
		notify_error(options->capture.notifier, err);
		study->is_over = true;
	}
	/* A later run that was cut short or went differently would spoil the means. */
	if (is_first || !study->is_over)
		run_tally(&run, end_ns, run.target ? &ended : NULL);
	return NULL;
}

/* For --pre and --post. */
static struct error *run_shell(const struct study *study, const char *option, const char *command)
{
	if (!command)
		return NULL;
	struct interrupts *interrupts = study->options->watch.interrupts;
	char *words[] = { "/bin/sh", "-c", (char *)command, NULL };
	AUTO(target_release) struct target *shell = NULL;
	TRY(interrupts_create_target(interrupts, &(struct target_options){ words }, &shell));
	struct run_result result;
	TRY(plain_run(shell, interrupts, &result));
	if (result.target.exit_status)
		return error_create("the command of %s ended with status %d", option,
				    result.target.exit_status);
	return NULL;
}

static struct error *check_options(const struct stat_options *options)
{
	const struct recording_options *watch = &options->watch;
	bool attached = capture_is_attached(&watch->capture);
	bool on_cpus = capture_is_system_wide(&watch->capture);
	bool reruns = watch->repeat > 1 || options->exact;
	if (!watch->command[0] && !attached && !on_cpus)
		return error_advise(error_usage("nothing to count"),
				    "give a program to run, or -p PID, or -a for the whole system");
	if (reruns && !watch->command[0])
		return error_usage("-r and --exact rerun a program, so they need one");
	if (reruns &&
	    (options->interval_ns || options->syscalls.count || options->split == SPLIT_BY_THREAD))
		return error_usage(
			"-I, --per-thread and --syscall describe one run, so they do not go "
			"with -r or --exact");
	if (options->interval_count && !options->interval_ns)
		return error_usage("--interval-count needs -I");
	if (options->no_events && (watch->capture.events.count || options->metrics.count))
		return error_usage("--null counts nothing, so it does not go with -e or -M");
	if (options->syscalls.count && may_pause(options))
		return error_usage(
			"--syscall counts every call, so it does not go with -D or --control");
	if (options->split == SPLIT_BY_CPU && !on_cpus)
		return error_usage("-A shows each CPU, so it needs -a or -C");
	if (options->split == SPLIT_BY_THREAD && on_cpus)
		return error_usage(
			"--per-thread goes with a program, -p or -t, and not with whole CPUs");
	if (options->split == SPLIT_BY_THREAD && options->interval_ns && !attached)
		return error_usage(
			"a program's threads report as they end, so -I with --per-thread "
			"needs -p or -t");
	return NULL;
}

static void study_deinit(struct study *study)
{
	region_watch_deinit(&study->regions);
	control_channel_deinit(&study->control);
	rerun_deinit(&study->rerun);
	plan_deinit(&study->plan);
}

static struct error *study_init(struct study *study)
{
	const struct recording_options *options = &study->options->watch;
	struct stat_result *result = study->result;
	TRY(plan_init(&study->plan, study->options));
	result->metrics = study->plan.metrics;
	study->plan.metrics = (struct stat_metrics){ 0 };
	TRY(control_channel_init(&study->control, options->control, options->capture.notifier));
	TRY(rerun_init(&study->rerun, options->capture.notifier));
	result->subject = recording_subject(options);
	result->split = study->options->split;
	result->passes = study->plan.passes;
	stat_table_init(&result->counters, &study->plan.events);

	/* Regions would read their counters with system calls of their own. */
	if (options->command[0] && !study->options->syscalls.count && !study->options->no_events)
		error_discard(regions_watch(&study->plan, options->capture.events.count,
					    &result->regions, &study->regions));
	return NULL;
}

struct error *stat_run(const struct stat_options *options, struct stat_result *result)
{
	TRY(check_options(options));
	AUTO(study_deinit) struct study study = { options, result, .deadline_ns = UINT64_MAX };
	TRY(study_init(&study));

	uint64_t runs_left = MAX(options->watch.repeat, 1) * study.plan.passes;
	for (uint64_t run = 0; !study.is_over && runs_left; run++, runs_left--) {
		TRY(run_shell(&study, "--pre", options->before_run));
		TRY(run_once(&study, (unsigned int)(run % study.plan.passes)));
		TRY(run_shell(&study, "--post", options->after_run));
	}
	if (runs_left && !result->signal)
		result->signal = options->watch.interrupts->signal;
	stat_table_complete(&result->counters, result->wall_ns.mean);
	metrics_compute(&result->metrics, &result->counters, result->wall_ns.mean);
	regions_fill(&study.regions, study.rerun.begun, options->watch.capture.notifier,
		     &result->regions);
	return NULL;
}
