#include "cli/record_options.h"

#include <errno.h>

#include "cli/terminal.h"
#include "cli/values.h"
#include "event/machine.h"

#define FIELD(name) offsetof(struct recording_options, name)
#define USUAL_MAX_FREQUENCY 100000
#define STACK_SIZE_MIN 256
#define STACK_SIZE_MAX (UINT64_C(8) << 20)

struct error *parse_capture_method(const char *text, void *field)
{
	static const char *const names[] = { "auto", "bpf", "perf", "timer", NULL };
	int index;
	TRY(parse_choice(text, names, &index));
	*(enum capture_method *)field = index;
	return NULL;
}

static struct error *parse_call_graph(const char *text, void *field)
{
	static const char *const names[] = { CALL_GRAPH_NAMES, NULL };
	struct capture_options *capture = field;
	const char *comma = strchrnul(text, ',');
	AUTO(mem_free) char *name = string_copy_n(text, (size_t)(comma - text));
	int index;
	TRY(parse_choice(text_equal(name, "no") ? "none" : name, names, &index));
	capture->call_graph = index;
	if (!*comma)
		return NULL;

	if (capture->call_graph != CALL_GRAPH_DWARF)
		return error_usage("only dwarf takes a size");
	uint64_t size;
	TRY(parse_positive(comma + 1, &size));
	if (size < STACK_SIZE_MIN || size > STACK_SIZE_MAX)
		return error_usage("the size is in bytes, from %d to %s", STACK_SIZE_MIN,
				   format_count(STACK_SIZE_MAX).text);
	capture->stack_size = (uint32_t)size;
	return NULL;
}

static struct error *parse_frequency(const char *text, void *field)
{
	if (!text_equal(text, "max"))
		return parse_positive(text, field);
	*(uint64_t *)field = event_max_sample_rate() ?: USUAL_MAX_FREQUENCY;
	return NULL;
}

const struct cli_option watching_option_table[] = {
	{ 'p', "pid", "PIDS", parse_id_list, FIELD(capture.pids),
	  "These running processes, with all their threads" },
	{ 't', "tid", "TIDS", parse_id_list, FIELD(capture.tids), "These running threads" },
	{ 'a', "all-cpus", NULL, parse_flag, FIELD(capture.all_cpus), "The whole system" },
	{ 'C', "cpu", "CPUS", parse_id_list, FIELD(capture.cpus),
	  "All that runs on these CPUs, such as 0,2-3" },
	{ 'G', "cgroup", "CGROUP", parse_text, FIELD(capture.cgroup),
	  "All that runs in this cgroup" },
	{ 'i', "no-inherit", NULL, parse_flag, FIELD(capture.no_children), "Leave out children" },
	{ 0 },
};

const struct cli_option duration_option_table[] = {
	{ 0, "duration", "SECONDS", parse_seconds, FIELD(duration_ns),
	  "Stop after this long, and end the program if we started it" },
	{ 0 },
};

const struct cli_option sampling_option_table[] = {
	{ 'F', "freq", "HZ", parse_frequency, FIELD(capture.frequency),
	  "Samples for each second of running (default 999), or max" },
	{ 'c', "count", "PERIOD", parse_positive, FIELD(capture.period),
	  "Instead, one sample for each PERIOD events" },
	{ 'e', "event", "EVENTS", parse_text_repeated, FIELD(capture.events),
	  "Sample on these events rather than on time; see hotwait list" },
	{ 0, "filter", "FILTER", parse_text, FIELD(capture.tracepoint_filter),
	  "Keep the tracepoint hits whose fields pass, such as 'fd == 1'" },
	{ 'g', NULL, NULL, parse_ignored, 0, "Accepted, as for perf: stacks are on by default" },
	{ 0, "call-graph", "auto|dwarf[,BYTES]|fp|lbr|none", parse_call_graph, FIELD(capture),
	  "Find stacks by unwind tables (the default), by frame pointers alone, by the processor's "
	  "record of calls, or not at all" },
	{ 0, "capture", "auto|bpf|perf|timer", parse_capture_method, FIELD(capture.method),
	  "The method; by default the first that is allowed" },
	{ 0, "heap", NULL, parse_flag, FIELD(capture.heap),
	  "Also sample allocations, for the views allocated, peak and leaked" },
	{ 0, "no-waits", NULL, parse_flag, FIELD(capture.no_waits), "Record running time only" },
	{ 0, "no-lines", NULL, parse_flag, FIELD(no_lines),
	  "Name functions only: read no lines or inlined calls" },
	{ 0, "vmlinux", "FILE", parse_text, FIELD(vmlinux),
	  "The running kernel's image, for its lines" },
	{ 0 },
};

struct error *record_options_complete(struct recording_options *options, char **operands)
{
	const struct capture_options *capture = &options->capture;
	if (capture->frequency && capture->period)
		return error_usage("-F and -c both set the rate: give one of them");
	if ((capture->pids.count || capture->tids.count) &&
	    (capture->all_cpus || capture->cpus.count || capture->cgroup))
		return error_usage("-p and -t do not go with -a, -C or -G");
	if (options->delay_ns == DELAY_UNTIL_ENABLED && !options->control)
		return error_usage("-D -1 waits to be enabled, so it needs --control");
	if (options->vmlinux && access(options->vmlinux, R_OK))
		return error_from_errno(errno, "--vmlinux %s", options->vmlinux);
	options->command = operands;
	options->capture.notifier = &terminal_notifier;
	return NULL;
}

void record_options_deinit(struct recording_options *options)
{
	text_list_deinit(&options->calls);
	text_list_deinit(&options->capture.events);
	vector_deinit(&options->capture.pids);
	vector_deinit(&options->capture.tids);
	vector_deinit(&options->capture.cpus);
}
