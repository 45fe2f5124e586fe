#include "analysis/compare/percentile.h"
#include "cli/record_options.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "cli/verdict.h"
#include "run/compare/compare.h"
#include "run/files/inputs.h"

struct arguments {
	struct compare_options compare;
	struct verdict_options verdict;
};

static struct error *run(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	struct compare_options *options = &arguments->compare;
	if (!operands[0] || !operands[1] || operands[2])
		return error_advise(error_usage("give two commands, each as one word"),
				    "quote them: hotwait compare './old input' './new input'");
	if (text_ends_with(operands[0], ".data") && !access(operands[0], F_OK) &&
	    access(operands[0], X_OK))
		return error_advise(error_usage("%s is not a command", operands[0]),
				    "two recordings are compared by hotwait diff");
	if (options->runs && options->runs < RUNS_FOR_SPREAD)
		return error_usage("--runs must be at least %d, to show how much runs vary",
				   RUNS_FOR_SPREAD);
	if (options->no_functions && arguments->verdict.svg)
		return error_usage("--svg draws functions, so it does not go with --no-functions");
	if (options->measure && percentile_parse(options->measure, &options->percentile))
		options->measure = NULL;
	if (options->percentile.name && options->no_functions)
		return error_usage("calls are timed in recorded runs, which --no-functions skips");
	if (compare_is_filtered(options) && (options->no_functions || options->measure))
		return error_usage(
			"a filter gives the verdict on recorded time, so it goes with neither --by nor --no-functions");
	options->commands[SIDE_OLD] = operands[0];
	options->commands[SIDE_NEW] = operands[1];
	options->must_succeed = arguments->verdict.has_limit;
	options->capture.notifier = &terminal_notifier;

	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		TRY(inputs_protect_from_line(operands[side], arguments->verdict.output));
		TRY(inputs_protect_from_line(operands[side], arguments->verdict.svg));
	}
	AUTO(verdict_files_close) struct verdict_files files = { 0 };
	TRY(verdict_files_open(&files, &arguments->verdict));
	AUTO(comparison_deinit) struct comparison comparison = { 0 };
	int signal = 0;
	struct error *err =
		compare_run(options, &comparison, &signal) ?:
			verdict_deliver(&comparison, &arguments->verdict, &files, status);
	*status = status_or_signal(*status, signal);
	return err;
}

static void deinit(void *context)
{
	struct arguments *arguments = context;
	text_list_deinit(&arguments->compare.events);
	text_list_deinit(&arguments->compare.calls);
	query_filter_deinit(&arguments->compare.filter);
}

#define FIELD(name) offsetof(struct arguments, compare.name)

static const struct cli_option run_options[] = {
	{ 0, "duration", "SECONDS", parse_seconds, FIELD(duration_ns),
	  "The most time to spend, once there are a few runs (default 30)" },
	{ 0, "precision", "PERCENT", parse_percent, FIELD(precision_percent),
	  "Stop when the change is known to within this (default 1)" },
	{ 'r', "runs", "N", parse_positive, FIELD(runs),
	  "Instead, time each command N times, and record it N times" },
	{ 0, "repeat", "N", parse_positive, FIELD(runs) },
	{ 'e', "event", "EVENTS", parse_text_repeated, FIELD(events),
	  "The events to count (default instructions,cycles)" },
	{ 0, "by", "MEASURE", parse_text, FIELD(measure),
	  "Give the verdict on wall (the default), cpu, peak-memory, page-faults, context-switches, an event, or a percentile of the calls, such as p99" },
	{ 0, "calls", "FUNCTIONS", parse_symbols, FIELD(calls),
	  "Time every call of these functions in the recorded runs" },
	{ 0, "no-functions", NULL, parse_flag, FIELD(no_functions),
	  "Give the verdict only, and record nothing" },
	{ 0, "with-arguments", NULL, parse_flag, FIELD(with_arguments),
	  "Title the flame graph with the whole commands, which may hold secrets" },
	{ 0, "any-status", NULL, parse_flag, FIELD(any_status),
	  "Go on although the two commands exit differently, or under --fail-above both fail" },
	{ 'F', "freq", "HZ", parse_positive, FIELD(capture.frequency),
	  "Samples for each second of the recorded runs (default 4999)" },
	{ 0, "capture", "auto|bpf|perf|timer", parse_capture_method, FIELD(capture.method),
	  "The method; by default the first that is allowed" },
	{ 0 },
};

static const struct cli_option filter_options[] = {
	{ 'S', "symbol", "NAMES", parse_symbols, FIELD(filter.symbols),
	  "These functions, with all that they call" },
	{ 'd', "dso", "NAMES", parse_text_list, FIELD(filter.dsos),
	  "These executables and libraries" },
	{ 0, "comm", "NAMES", parse_text_list, FIELD(filter.comms), "Threads of these names" },
	{ 0, "region", "NAMES", parse_text_list, FIELD(filter.labels[LABEL_REGION]),
	  "These regions (hotwait_region_begin)" },
	{ 0, "call", "NAME", parse_text, FIELD(filter.call),
	  "The calls that hotwait calls lists under this name" },
	{ 0, "slower-than", "DURATION", parse_seconds, FIELD(filter.slower_than_ns),
	  "Calls that took longer than this" },
	{ 0 },
};

static const struct cli_group groups[] = {
	{ "The result", verdict_option_table, offsetof(struct arguments, verdict) },
	{ "The runs", run_options },
	{ "Judging only a part", filter_options },
	{ 0 },
};

static const struct cli_example examples[] = {
	{ "hotwait compare './old input' './new input'", "Did the change help, and where?" },
	{ "hotwait compare --fail-above 3 --json -o result.json main/bench branch/bench",
	  "Fail a CI job on a slowdown of more than 3%." },
	{ 0 },
};

const struct cli_command compare_command = {
	.name = "compare",
	.synopsis = "[OPTIONS] 'OLD COMMAND' 'NEW COMMAND'",
	.summary = "Run two commands in turn, and say which is faster and why",
	.description =
		"After a warm-up, both commands are run many times, so their side effects repeat. "
		"The verdict is on wall time, from runs with no profiler attached. More runs are "
		"then recorded, to find the functions that explain it.",
	.groups = groups,
	.examples = examples,
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run,
};
