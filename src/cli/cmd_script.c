#include "cli/perf/options.h"
#include "cli/reading.h"
#include "output/perf/header.h"
#include "output/text/script.h"

struct arguments {
	struct reading_options reading;
	struct script_options script;
	bool header, header_only;
};

#define FIELD(name) offsetof(struct arguments, name)

/* A list of names replaces the fields, and one of +NAME and -NAME changes them. */
static struct error *change_fields(const char *text, struct script_fields *fields)
{
	static const char *const names[] = { SCRIPT_FIELD_NAMES, NULL };
	if (*text != '+' && *text != '-')
		*fields = (struct script_fields){ .removed = ~0U };
	AUTO(text_list_deinit) struct text_list words = { 0 };
	text_list_split(&words, text, ", ");
	vector_for_each(word, &words) {
		int bit;
		TRY(parse_choice(*word + strspn(*word, "+-"), names, &bit));
		fields->removed |= 1U << bit;
		fields->added =
			**word == '-' ? fields->added & ~(1U << bit) : fields->added | 1U << bit;
	}
	return NULL;
}

/* "trace:" ahead of the list is for tracepoints alone, and "hw:" or "sw:" for all the rest. */
static struct error *parse_fields(const char *text, void *field)
{
	struct script_options *script = field;
	script->as_perf = true;
	if (text_starts_with(text, "trace:"))
		return change_fields(text + strlen("trace:"), &script->tracepoint_fields);
	if (text_starts_with(text, "hw:") || text_starts_with(text, "sw:"))
		return change_fields(text + strlen("hw:"), &script->fields);
	return change_fields(text, &script->fields) ?:
						      change_fields(text, &script->tracepoint_fields);
}

static struct error *parse_reltime(const char *text, void *field)
{
	*(enum script_times *)field = TIMES_SINCE_FIRST;
	return NULL;
}

static struct error *parse_deltatime(const char *text, void *field)
{
	*(enum script_times *)field = TIMES_SINCE_PREVIOUS;
	return NULL;
}

static const struct cli_option options[] = {
	{ 'F', "fields", "NAMES", parse_fields, FIELD(script),
	  "What to print, of comm, pid, tid, cpu, time, period, event, trace, addr, data_src, "
	  "weight, ip, sym, symoff, dso, srcline and brstack; +NAME adds one, -NAME removes one" },
	{ 'G', "hide-call-graph", NULL, parse_flag, FIELD(script.no_stacks),
	  "One line for each sample, without its stack" },
	{ 0, "max-stack", "N", parse_positive, FIELD(script.max_stack),
	  "Print only the innermost N frames" },
	{ 0, "ns", NULL, parse_flag, FIELD(script.nanoseconds), "Give times to the nanosecond" },
	{ 0, "header", NULL, parse_flag, FIELD(header), "Begin with the machine and the events" },
	{ 0, "show-mmap-events", NULL, parse_flag, FIELD(script.mappings),
	  "Say where each file was mapped" },
	{ 0, "header-only", NULL, parse_flag, FIELD(header_only) },
	{ 0, "reltime", NULL, parse_reltime, FIELD(script.times) },
	{ 0, "deltatime", NULL, parse_deltatime, FIELD(script.times) },
	{ 0 },
};

static struct error *run(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	TRY(reading_refuse_operands(operands));
	arguments->reading.filter.all_events = !arguments->reading.filter.event;
	arguments->script.as_perf |= command_runs_as_perf();
	const struct script_options *script = &arguments->script;
	arguments->reading.load.no_lines_in_chains =
		script->as_perf &&
		!((script->fields.added | script->tracepoint_fields.added) & SHOW_SRCLINE);
	AUTO(reading_close) struct reading reading = { 0 };
	TRY(reading_open(&arguments->reading, &reading));
	if (arguments->header || arguments->header_only)
		perf_header_print(stdout, reading.profile);
	return arguments->header_only ? NULL :
					script_print(stdout, reading.query, &arguments->script);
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
		       "in nanoseconds, followed by its reason, system call and resource.",
	.groups =
		(const struct cli_group[]){
			{ "Layout", options },
			READING_GROUP(struct arguments, reading),
			{ NULL, perf_reading_options, FIELD(reading) },
			{ NULL, perf_script_options },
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
