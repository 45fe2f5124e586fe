#include "cli/reading.h"
#include "cli/values.h"
#include "output/text/script.h"

struct arguments {
	struct reading_options reading;
	struct script_options script;
};

static const struct cli_option options[] = {
	{ 'G', "hide-call-graph", NULL, parse_flag, offsetof(struct script_options, no_stacks),
	  "One line for each sample, without its stack" },
	{ 0, "ns", NULL, parse_flag, offsetof(struct script_options, nanoseconds),
	  "Give times to the nanosecond" },
	{ 0 },
};

static struct error *run(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	TRY(reading_refuse_operands(operands));
	arguments->reading.filter.all_events = !arguments->reading.filter.event;
	AUTO(reading_close) struct reading reading = { 0 };
	TRY(reading_open(&arguments->reading, &reading));
	script_print(stdout, reading.query, &arguments->script);
	return NULL;
}

static void deinit(void *context)
{
	reading_options_deinit(&((struct arguments *)context)->reading);
}

const struct cli_command script_command = {
	.name = "script",
	.synopsis = "[OPTIONS]",
	.summary = "Print one sample after another, as perf script does",
	.description = "Samples come in time order, of all events unless -e names one. With --view "
		       "wait or wall, a wait is a sample of offcpu-time whose period is its length "
		       "in nanoseconds.",
	.groups =
		(const struct cli_group[]){
			{ "Layout", options, offsetof(struct arguments, script) },
			READING_GROUP(struct arguments, reading),
			{ 0 },
		},
	.examples =
		(const struct cli_example[]){
			{ "hotwait script --tid 1234 --time 2,2.1",
			  "See what one thread did in a tenth of a second." },
			{ 0 },
		},
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run,
};
