#include "run/overhead/overhead.h"

#include <math.h>

#include "base/clock.h"
#include "base/random.h"
#include "run/overhead/exercise.h"
#include "run/overhead/ftrace.h"
#include "run/overhead/trial.h"
#include "run/session/rerun.h"

#define ROUNDS_MIN 3
/* Without -r: as many as fit in the time, within these limits. Settled before any result is in. */
#define DEFAULT_ROUNDS_MIN 8
#define DEFAULT_ROUNDS_MAX 30
#define DEFAULT_TIME_NS (10 * NS_PER_S)
#define EXERCISE_ROUNDS 7
/* Fewer than these cost too little to be worth an exercise. */
#define SWITCHES_OF_NOTE 200
#define THREADS_OF_NOTE 10

const char *variant_name(enum variant variant)
{
	static const char *const names[VARIANT_COUNT] = { "bare", "idle", "recording", "per-cpu",
							  "ftrace" };
	return names[variant];
}

const char *cause_name(enum cause cause)
{
	static const char *const names[CAUSE_COUNT] = { "events", "context-switches", "threads",
							"rest", "inheriting" };
	return names[cause];
}

struct study {
	const struct overhead_options *options;
	struct overhead_result *result;
	struct recording_options recording; /* silent after the first round */
	struct rerun rerun;
	struct random random;
	enum variant order[VARIANT_COUNT];
	size_t variant_count;
	/* The differences are within rounds, so that a machine that drifts moves both sides. */
	struct moments wall[VARIANT_COUNT], cpu[VARIANT_COUNT];
	struct moments added_wall[VARIANT_COUNT], added_cpu[VARIANT_COUNT];
	struct moments sampling_cpu, inheriting_cpu;
	struct moments samples, switches, threads;
};

struct round {
	struct trial trials[VARIANT_COUNT];
};

static void round_deinit(struct round *round)
{
	for (int variant = 0; variant < VARIANT_COUNT; variant++)
		trial_deinit(&round->trials[variant]);
}

static bool is_interrupted(const struct study *study)
{
	return study->recording.interrupts->signal;
}

/* Leaves `is_whole` false if the series is over. */
static struct error *run_round(struct study *study, struct round *round, bool *is_whole)
{
	*is_whole = false;
	const enum variant *variant = study->order;
	do {
		int stdio[3];
		rerun_begin(&study->rerun, stdio);
		struct trial *trial = &round->trials[*variant];
		TRY(trial_run(&study->recording, *variant, stdio, trial));
		if (is_interrupted(study))
			return NULL;
		struct error *changed = rerun_end(&study->rerun, trial->run.target.exit_status);
		if (changed) {
			notify_error(study->rerun.notifier, changed);
			return NULL;
		}
	} while (++variant < study->order + study->variant_count);
	*is_whole = true;
	return NULL;
}

static void shuffle(struct study *study)
{
	for (size_t i = study->variant_count; i > 1; i--) {
		size_t other = random_below(&study->random, i);
		enum variant last = study->order[i - 1];
		study->order[i - 1] = study->order[other];
		study->order[other] = last;
	}
}

/* Row 0 is nobody, and the command's first thread was there before it was watched. */
static double threads_created(const struct profile *profile)
{
	return (double)(MAX(profile->threads.count, 2) - 2);
}

static void add_round(struct study *study, const struct round *round)
{
	const struct trial *trials = round->trials, *bare = &trials[VARIANT_BARE];
	for (const enum variant *variant = study->order;
	     variant < study->order + study->variant_count; variant++) {
		const struct trial *trial = &trials[*variant];
		moments_add(&study->wall[*variant], trial->wall_ns);
		moments_add(&study->cpu[*variant], trial->cpu_ns);
		moments_add(&study->added_wall[*variant], trial->wall_ns - bare->wall_ns);
		moments_add(&study->added_cpu[*variant], trial->cpu_ns - bare->cpu_ns);
	}
	const struct trial *idle = &trials[VARIANT_IDLE], *recorded = &trials[VARIANT_RECORDING];
	moments_add(&study->sampling_cpu, recorded->cpu_ns - idle->cpu_ns);
	if (study->options->per_cpu)
		moments_add(&study->inheriting_cpu, idle->cpu_ns - trials[VARIANT_PER_CPU].cpu_ns);
	moments_add(&study->switches, idle->switches);
	moments_add(&study->threads, threads_created(idle->profile));

	struct overhead_result *result = study->result;
	const struct profile *profile = recorded->profile;
	double samples = (double)profile->recording.lost_samples;
	result->rounds++;
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct profile_event *event = &profile->events.items[i];
		if (i == result->events.count)
			vector_push(&result->events,
				    { string_copy(profile_string(profile, event->name)) });
		double *mean = &result->events.items[i].samples;
		*mean += ((double)event->samples - *mean) / result->rounds;
		samples += (double)event->samples;
	}
	moments_add(&study->samples, samples);
	if (!result->capture)
		result->capture = string_copy(profile_string(profile, profile->recording.capture));
}

static struct error *run_rounds(struct study *study)
{
	const struct notifier *notifier = study->rerun.notifier;
	/* The first round warms the caches, shows the command's output, and is not counted. */
	uint64_t start_ns = clock_now_ns();
	bool is_whole;
	AUTO(round_deinit) struct round first = { 0 };
	TRY(run_round(study, &first, &is_whole));
	if (is_whole && study->rerun.first_status)
		notify_warn(notifier, "the command exits with status %d",
			    study->rerun.first_status);
	study->recording.capture.notifier = NULL;

	uint64_t fitting = DEFAULT_TIME_NS / MAX(clock_now_ns() - start_ns, 1);
	uint64_t rounds = study->recording.repeat ?:
				  MIN(MAX(fitting, DEFAULT_ROUNDS_MIN), DEFAULT_ROUNDS_MAX);
	struct error *err = NULL;
	for (uint64_t done = 0; !err && is_whole && done < rounds; done++) {
		notify_progress(notifier, "rounds", done, rounds);
		shuffle(study);
		AUTO(round_deinit) struct round round = { 0 };
		err = run_round(study, &round, &is_whole);
		if (is_whole)
			add_round(study, &round);
	}
	notify_progress(notifier, "rounds", rounds, rounds);
	if (!err && study->result->rounds < ROUNDS_MIN)
		return error_create("stopped after %u whole rounds, and an interval takes %d",
				    study->result->rounds, ROUNDS_MIN);
	return err;
}

struct exercise_result {
	struct effect added_cpu_ns;
	double switches, threads;
};

static struct error *measure_exercise(const struct study *study, const char *name,
				      struct exercise_result *out)
{
	AUTO(vector_deinit) VECTOR(const char *) words = { 0 };
	for (const char *const *word = study->options->exerciser; *word; word++)
		vector_push(&words, *word);
	vector_push(&words, name);
	vector_push(&words, NULL);
	struct recording_options options = study->recording;
	options.command = (char *const *)words.items;
	const int quiet[3] = { study->rerun.null_fd, study->rerun.null_fd, study->rerun.null_fd };

	struct moments added = { 0 }, switches = { 0 }, threads = { 0 };
	for (int i = 0; i < EXERCISE_ROUNDS && !is_interrupted(study); i++) {
		AUTO(trial_deinit) struct trial bare = { 0 };
		AUTO(trial_deinit) struct trial idle = { 0 };
		TRY(trial_run(&options, VARIANT_BARE, quiet, &bare));
		TRY(trial_run(&options, VARIANT_IDLE, quiet, &idle));
		if (is_interrupted(study) || bare.run.target.exit_status ||
		    idle.run.target.exit_status)
			break;
		moments_add(&added, idle.cpu_ns - bare.cpu_ns);
		moments_add(&switches, idle.switches);
		moments_add(&threads, threads_created(idle.profile));
	}
	*out = (struct exercise_result){ effect_of(&added), switches.mean, threads.mean };
	return NULL;
}

/* What one switch and one new thread cost, each from a program that does nothing else. */
static struct error *measure_units(const struct study *study, struct effect *per_switch,
				   struct effect *per_thread)
{
	*per_switch = *per_thread = (struct effect){ NAN, NAN };
	bool has_threads = study->threads.mean >= THREADS_OF_NOTE;
	struct exercise_result exercise;
	if (has_threads || study->switches.mean >= SWITCHES_OF_NOTE) {
		TRY(measure_exercise(study, EXERCISE_SWITCHES, &exercise));
		*per_switch = effect_times(exercise.added_cpu_ns, 1 / MAX(exercise.switches, 1));
	}
	if (has_threads) {
		TRY(measure_exercise(study, EXERCISE_THREADS, &exercise));
		struct effect creating = effect_less(exercise.added_cpu_ns,
						     effect_times(*per_switch, exercise.switches));
		*per_thread = effect_times(creating, 1 / MAX(exercise.threads, 1));
	}
	return NULL;
}

static struct error *conclude(struct study *study)
{
	struct overhead_result *result = study->result;
	for (const enum variant *variant = study->order;
	     variant < study->order + study->variant_count; variant++)
		result->variants[*variant] = (struct variant_result){
			true,
			study->wall[*variant].mean,
			study->cpu[*variant].mean,
			effect_times(effect_of(&study->added_wall[*variant]),
				     1 / study->wall[VARIANT_BARE].mean),
			effect_of(&study->added_cpu[*variant]),
		};

	struct effect per_switch, per_thread;
	TRY(measure_units(study, &per_switch, &per_thread));
	struct effect switching = effect_times(per_switch, study->switches.mean);
	struct effect creating = effect_times(per_thread, study->threads.mean);
	/* Without a sample, the two variants differ by chance alone. */
	struct effect sampling =
		study->samples.mean > 0 ? effect_of(&study->sampling_cpu) : (struct effect){ 0, 0 };
	struct effect attached =
		result->variants[study->samples.mean > 0 ? VARIANT_IDLE : VARIANT_RECORDING]
			.added_cpu_ns;
	struct cause_result *causes = result->causes;
	causes[CAUSE_EVENTS] = (struct cause_result){ study->samples.mean, sampling };
	causes[CAUSE_SWITCHES] = (struct cause_result){ study->switches.mean, switching };
	/* The timer finds threads by looking now and then, and misses the short ones. */
	bool sees_threads = !text_equal(result->capture, "timer");
	causes[CAUSE_THREADS] =
		(struct cause_result){ sees_threads ? study->threads.mean : NAN, creating };
	causes[CAUSE_REST] =
		(struct cause_result){ NAN,
				       effect_less(effect_less(attached, switching), creating) };
	causes[CAUSE_INHERITING] = (struct cause_result){ NAN, effect_of(&study->inheriting_cpu) };
	return NULL;
}

static void study_deinit(struct study *study)
{
	rerun_deinit(&study->rerun);
}

/* Finds what cannot be done before the command has run at all. */
static struct error *check(const struct overhead_options *options)
{
	const struct recording_options *recording = &options->recording;
	if (!recording->command[0])
		return error_usage("give the program to run");
	if (recording->repeat && recording->repeat < ROUNDS_MIN)
		return error_usage("an interval takes at least %d rounds", ROUNDS_MIN);
	if (options->ftrace)
		TRY(ftrace_check(&recording->capture));

	struct capture_options settings = recording->capture;
	settings.notifier = NULL;
	settings.all_cpus = options->per_cpu;
	AUTO(capture_release) struct capture *capture = NULL;
	return capture_create(&settings, &(struct raw_sink){ 0 }, &capture);
}

struct error *overhead_run(const struct overhead_options *options, struct overhead_result *result)
{
	TRY(check(options));
	AUTO(study_deinit) struct study study = { options, result, options->recording,
						  .random = { clock_now_ns() } };
	TRY(rerun_init(&study.rerun, options->recording.capture.notifier));
	for (int variant = 0; variant < VARIANT_COUNT; variant++) {
		if ((variant != VARIANT_PER_CPU || options->per_cpu) &&
		    (variant != VARIANT_FTRACE || options->ftrace))
			study.order[study.variant_count++] = variant;
	}
	result->subject = recording_subject(&options->recording);
	TRY(run_rounds(&study));
	return conclude(&study);
}

void overhead_result_deinit(struct overhead_result *result)
{
	free(TAKE(result->subject));
	free(TAKE(result->capture));
	vector_for_each(event, &result->events)
		free(event->name);
	vector_deinit(&result->events);
}
