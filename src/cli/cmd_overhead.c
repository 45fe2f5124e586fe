#include "cli/output_file.h"
#include "cli/record_options.h"
#include "cli/values.h"
#include "output/counts/overhead.h"
#include "run/files/inputs.h"
#include "run/overhead/exercise.h"

struct arguments {
	struct overhead_options overhead;
	const char *output, *exercise;
	bool json;
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ 'r', "rounds", "N", parse_positive, FIELD(overhead.recording.repeat),
	  "How many rounds (default: 8 to 30, by the command's length)" },
	{ 'i', "no-inherit", NULL, parse_flag, FIELD(overhead.recording.capture.no_children),
	  "Leave out children, as record -i does" },
	{ 0, "per-cpu", NULL, parse_flag, FIELD(overhead.per_cpu),
	  "Also run with idle events on every CPU, rather than inherited ones" },
	{ 0, "ftrace", NULL, parse_flag, FIELD(overhead.ftrace),
	  "Also run with the tracepoints alone, in a private ftrace instance" },
	{ 0, "json", NULL, parse_flag, FIELD(json), "Print JSON" },
	{ 'o', "output", "FILE", parse_text, FIELD(output), "Write the results here" },
	{ 0, "exercise", "NAME", parse_text, FIELD(exercise) },
	{ 0, "repeat", "N", parse_positive, FIELD(overhead.recording.repeat) },
	{ 0 },
};

static struct error *run(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	if (arguments->exercise)
		return refuse_operands(operands) ?: exercise_run(arguments->exercise);

	static const char *const exerciser[] = { "/proc/self/exe", "overhead", "--exercise", NULL };
	struct overhead_options *overhead = &arguments->overhead;
	overhead->exerciser = exerciser;
	TRY(record_options_complete(&overhead->recording, operands));
	AUTO(interrupts_deinit) struct interrupts interrupts = { 0 };
	TRY(interrupts_init(&interrupts));
	overhead->recording.interrupts = &interrupts;
	AUTO(output_file_close) struct output_file file = { 0 };
	TRY(inputs_protect(&(struct inputs){ .command = operands }, arguments->output));
	TRY(output_file_open(&file, arguments->output));

	AUTO(overhead_result_deinit) struct overhead_result result = { 0 };
	struct error *err = overhead_run(overhead, &result);
	*status = status_or_signal(0, interrupts.signal);
	TRY(err);
	if (arguments->json) {
		json_auto_t *document = overhead_json(&result);
		TRY(json_print(file.stream, document));
	} else {
		overhead_print(file.stream, &result);
	}
	return output_file_commit(&file);
}

static void deinit(void *context)
{
	record_options_deinit(&((struct arguments *)context)->overhead.recording);
}

const struct cli_command overhead_command = {
	.name = "overhead",
	.synopsis = "[OPTIONS] [--] PROGRAM...",
	.summary = "Measure what recording costs a program, and why",
	.description =
		"Runs the program in rounds: bare, with the events attached but idle, and recording, "
		"in a new order each time. Gives each slowdown with its interval, and splits the cost "
		"over the events that fired, context switches and threads created.\n\n"
		"The program runs many times, with all its side effects. Only the first run's output "
		"is shown.",
	.groups =
		(const struct cli_group[]){
			{ "Options", options },
			SAMPLING_GROUP(struct arguments, overhead.recording),
			{ 0 },
		},
	.examples =
		(const struct cli_example[]){
			{ "hotwait overhead ./server --selftest",
			  "What the default recording costs" },
			{ "hotwait overhead -e sched:sched_kthread_stop --per-cpu --ftrace ./bench",
			  "Why a tracepoint that never fires slows a benchmark down" },
			{ 0 },
		},
	.runs_target = true,
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run,
};
