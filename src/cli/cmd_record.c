#include "cli/perf/commands.h"
#include "cli/perf/options.h"
#include "cli/record_options.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "event/event.h"
#include "output/text/summary.h"
#include "run/files/destination.h"

struct arguments {
	struct recording_options recording;
	const char *output;
	const char *access_kinds; /* for mem record */
	bool quiet;
};

static struct error *parse_repeat(const char *text, void *field)
{
	if (!text_equal(text, "auto"))
		return parse_positive(text, field);
	*(uint64_t *)field = REPEAT_AUTO;
	return NULL;
}

static const struct cli_option options[] = {
	{ 'o', "output", "FILE", parse_text, offsetof(struct arguments, output),
	  "Save it here (default hotwait.data); the previous one becomes FILE.old. With -, "
	  "the program's output goes to standard error" },
	{ 0, "repeat", "N|auto", parse_repeat, offsetof(struct arguments, recording.repeat),
	  "Run the program N times, or until there are 1,000 samples (30 s at most). Its side "
	  "effects repeat" },
	{ 0, "calls", "FUNCTIONS", parse_symbols, offsetof(struct arguments, recording.calls),
	  "Time every call of these functions, for hotwait calls" },
	{ 'q', "quiet", NULL, parse_flag, offsetof(struct arguments, quiet), "Print no summary" },
	{ 'f', "force", NULL, parse_ignored, 0, "Ignored, as by perf" },
	{ 0 },
};

static struct error *publish(void *destination)
{
	return destination_publish(destination);
}

static struct error *say_what_is_kept(struct error *err, const struct destination *destination)
{
	if (!destination->published || err->remedy)
		return err;
	if (!destination->old_path)
		return error_advise(err, "%s holds what came before that", destination->path);
	return error_advise(err, "%s holds what came before that, and %s the previous recording",
			    destination->path, destination->old_path);
}

/* `hotwait reprot` is taken for a program to record. */
static struct error *suggest_command(struct error *err, const char *program)
{
	AUTO(text_list_deinit) struct text_list names = { 0 };
	for (const struct cli_command *const *each = cli_commands; *each; each++)
		vector_push(&names, string_copy((*each)->name));
	const char *nearest = strchr(program, '/') ? NULL : text_list_nearest(&names, program);
	return nearest && !err->remedy ? error_advise(err, "did you mean hotwait %s?", nearest) :
					 err;
}

static struct error *record(struct arguments *arguments, struct destination *destination,
			    int *status)
{
	AUTO(interrupts_deinit) struct interrupts interrupts = { 0 };
	TRY(interrupts_init(&interrupts));
	struct recording_options recording = arguments->recording;
	recording.interrupts = &interrupts;
	recording.started = publish;
	recording.context = destination;

	struct run_result result;
	struct error *err = recording_run(&recording, destination->fd, &result);
	err = destination_complete(destination, err);
	if (!result.cut_short)
		*status = status_or_signal(result.target.exit_status,
					   result.target.signal ?: result.interrupt);
	bool never_ran = err && (*status == TARGET_NOT_FOUND || *status == TARGET_NOT_RUNNABLE);
	struct error *lacking = never_ran ? perf_command_refuse(recording.command[0]) : NULL;
	if (lacking) {
		error_destroy(err);
		return lacking;
	}
	if (err && *status == TARGET_NOT_FOUND)
		err = suggest_command(err, recording.command[0]);
	else if (err && *status != TARGET_NOT_RUNNABLE && !result.interrupt)
		*status = EXIT_OURS;
	return err ? say_what_is_kept(err, destination) : NULL;
}

static struct error *print_summary(const struct destination *destination)
{
	AUTO(profile_release) struct profile *profile = NULL;
	TRY(profile_open(destination->fd, &profile));
	AUTO(summary_release) struct summary *summary = NULL;
	TRY(summary_create(profile, &(struct query_filter){ 0 }, &summary));

	/* Standard error has no buffer, and the program's children may still be writing to it. */
	AUTO(mem_free) char *text = NULL;
	size_t size;
	AUTO(stream_close) FILE *stream = open_memstream(&text, &size);
	struct text_style style = { terminal_has_colour(stderr), terminal_width(stderr) };
	summary_print(stream ?: stderr, summary, destination->path, &style);
	/* SIGPIPE is still blocked: if nobody reads this, the program's status comes through. */
	if (stream && fflush(stream) == 0)
		fprintf(stderr, "\n%s", text);
	return NULL;
}

static struct error *run(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	TRY(record_options_complete(&arguments->recording, operands));
	if (!arguments->output && command_runs_as_perf())
		arguments->output = PERF_DEFAULT_FILE;
	const char *path = arguments->output ?: DESTINATION_DEFAULT;
	arguments->recording.takes_stdout = text_equal(path, "-");
	if (!arguments->recording.takes_stdout)
		TRY(destination_refuse_shared(path, "the program"));

	AUTO(destination_deinit) struct destination destination = { 0 };
	TRY(destination_init(&destination, arguments->output,
			     &(struct inputs){ .command = operands }, &terminal_notifier));
	TRY(record(arguments, &destination, status));
	return arguments->quiet ? NULL : print_summary(&destination);
}

static void deinit(void *context)
{
	record_options_deinit(&((struct arguments *)context)->recording);
}

#define RECORD_GROUPS                                                                   \
	{ "Recording", options }, WATCHING_GROUP(struct arguments, recording),          \
		DURATION_GROUP(struct arguments, recording),                            \
		{ NULL, perf_watching_options, offsetof(struct arguments, recording) }, \
		SAMPLING_GROUP(struct arguments, recording),                            \
	{                                                                               \
		NULL, perf_record_options, offsetof(struct arguments, recording)        \
	}

const struct cli_command record_command = {
	.name = "record",
	.synopsis = "[OPTIONS] [--] PROGRAM...",
	.summary = "Record a program, and say where its time went",
	.description =
		"The word record may be left out. The program's input, output and exit status "
		"pass through, and so do signals; the summary goes to standard error. The recording ends when the program does.\n\n"
		"With -p, -t, -a, -C or -G, a program only says how long to record.",
	.groups = (const struct cli_group[]){ RECORD_GROUPS, { 0 } },
	.examples =
		(const struct cli_example[]){
			{ "hotwait ./program input.txt", "Run it, and print the summary." },
			{ "hotwait --repeat auto ls /usr",
			  "Get a fair profile of a very short program." },
			{ "hotwait -p 1234 --duration 10",
			  "Watch a running process for ten seconds." },
			{ "hotwait -e page-faults -c 1 ./program",
			  "Find where each page fault happens." },
			{ 0 },
		},
	.runs_target = true,
	.passes_status = true,
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run,
};

/* perf would record the whole system beside the program, which takes root. */
static struct error *run_sched(void *context, char **operands, int *status)
{
	struct capture_options *capture = &((struct arguments *)context)->recording.capture;
	if (!capture_watches_others(capture) && operands[0])
		notify_warn(&terminal_notifier,
			    "recording only %s and its children; -a adds the rest of the system",
			    operands[0]);
	capture->all_cpus |= !capture_watches_others(capture) && !operands[0];
	return run(context, operands, status);
}

static struct error *run_mem(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	struct text_list *events = &arguments->recording.capture.events;
	if (events->count)
		return run(context, operands, status);
	AUTO(text_list_deinit) struct text_list kinds = { 0 };
	text_list_split(&kinds, arguments->access_kinds ?: "load,store", ",");
	vector_for_each(kind, &kinds) {
		const char *name = *vector_push(events, string_format("mem-%ss:P", *kind));
		AUTO(event_list_deinit) struct event_list trial = { 0 };
		if (error_discard(event_list_parse(&trial, name)))
			return error_advise(
				error_create("this machine lacks the event mem-%ss", *kind),
				"name one that has addresses, such as -e ibs_op// or -e page-faults");
	}
	return run(context, operands, status);
}

static const struct cli_option mem_options[] = {
	{ 0, "type", "load|store", parse_text, offsetof(struct arguments, access_kinds),
	  "Only these accesses" },
	{ 't', NULL, "KINDS", parse_text, offsetof(struct arguments, access_kinds) },
	REFUSED(0, "ldlat", "write -e cpu/mem-loads,ldlat=N/P"),
	{ 0 },
};

#define RECORD_ALIAS(words, purpose, function, ...)                                              \
	{                                                                                        \
		.name = words, .synopsis = "[OPTIONS] [--] PROGRAM...", .summary = purpose,      \
		.groups = (const struct cli_group[]){ __VA_ARGS__, { 0 } }, .runs_target = true, \
		.passes_status = true, .arguments_size = sizeof(struct arguments),               \
		.deinit = deinit, .run = function                                                \
	}

const struct cli_command sched_record_command = RECORD_ALIAS(
	"sched record", "Record a program, or without one the system", run_sched, RECORD_GROUPS);
const struct cli_command mem_record_command =
	RECORD_ALIAS("mem record", "Record loads and stores, with their addresses", run_mem,
		     { "Accesses", mem_options }, RECORD_GROUPS);
