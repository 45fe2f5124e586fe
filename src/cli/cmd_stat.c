#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "cli/output_file.h"
#include "cli/perf/options.h"
#include "cli/record_options.h"
#include "cli/values.h"
#include "output/counts/stat.h"
#include "run/files/inputs.h"
#include "run/stat/stat.h"

#define INTERVAL_MAX_MS (UINT64_C(1) << 32)

struct arguments {
	struct stat_options stat;
	uint64_t interval_ms;
	const char *output, *separator;
	char log_path[32];
	bool json, append, per_thread, per_cpu;
	bool sums_calls; /* for trace */

	FILE *stream;
	json_t *intervals;
};

#define FIELD(name) offsetof(struct arguments, name)

static struct error *parse_one_more(const char *text, void *field)
{
	++*(unsigned int *)field;
	return NULL;
}

static struct error *parse_log_fd(const char *text, void *field)
{
	struct arguments *arguments = field;
	uint64_t fd;
	TRY(parse_positive(text, &fd));
	snprintf(arguments->log_path, sizeof(arguments->log_path), "/dev/fd/%" PRIu64, fd);
	arguments->output = arguments->log_path;
	return NULL;
}

static const struct cli_option counting_options[] = {
	{ 'e', "event", "EVENTS", parse_text_repeated, FIELD(stat.watch.capture.events),
	  "Count these rather than the usual ones; see hotwait list" },
	{ 'd', "detailed", NULL, parse_one_more, FIELD(stat.detail),
	  "Add the data caches; twice, the TLBs too; three times, prefetches" },
	{ 'r', "repeat", "N", parse_positive, FIELD(stat.watch.repeat),
	  "Run the program N times, and give means with their spread" },
	{ 0, "exact", NULL, parse_flag, FIELD(stat.exact),
	  "With more events than counters, rerun the program rather than scale" },
	{ 0, "syscall", "NAMES", parse_text_list, FIELD(stat.syscalls),
	  "Count inside these system calls, such as read,write or '*'" },
	{ 0 },
};

static const struct cli_option output_options[] = {
	{ 'I', "interval-print", "MS", parse_positive, FIELD(interval_ms),
	  "Also give the counts of every MS milliseconds" },
	{ 0, "per-thread", NULL, parse_flag, FIELD(per_thread), "Give each thread's counts" },
	{ 'A', "no-aggr", NULL, parse_flag, FIELD(per_cpu),
	  "With -a or -C, give each CPU's counts" },
	{ 'x', "field-separator", "TEXT", parse_text, FIELD(separator),
	  "Print separated values, in perf's columns" },
	{ 'j', "json", NULL, parse_flag, FIELD(json), "Print JSON, on standard output" },
	{ 'o', "output", "FILE", parse_text, FIELD(output),
	  "Write here, and not to standard error" },
	{ 0, "append", NULL, parse_flag, FIELD(append), "Add to that file" },
	{ 0, "log-fd", "N", parse_log_fd },
	{ 0 },
};

static void report_interval(void *context, const struct stat_result *interval)
{
	const struct arguments *arguments = context;
	if (arguments->json)
		json_push(arguments->intervals, stat_interval_json(interval));
	else if (arguments->separator)
		stat_print_csv(arguments->stream, interval, arguments->separator);
	else
		stat_print_interval(arguments->stream, interval);
	fflush(arguments->stream);
}

static struct error *report(const struct arguments *arguments, struct stat_result *result)
{
	if (arguments->json) {
		json_auto_t *document = stat_json(result);
		if (arguments->interval_ms)
			json_put(document, "intervals", json_incref(arguments->intervals));
		return json_print(arguments->stream, document);
	}
	/* Totals would pass for one more interval. Only the regions have not been printed yet. */
	struct stat_result regions = { .regions = result->regions,
				       .elapsed_ns = (uint64_t)result->wall_ns.mean };
	if (arguments->separator)
		stat_print_csv(arguments->stream, arguments->interval_ms ? &regions : result,
			       arguments->separator);
	else
		stat_print(arguments->stream, result);
	if (!arguments->separator && command_runs_as_perf())
		fprintf(arguments->stream, "\n%18.9f seconds time elapsed\n",
			result->wall_ns.mean / 1e9);
	return NULL;
}

static struct error *complete(struct arguments *arguments, char **operands)
{
	struct stat_options *stat = &arguments->stat;
	if (arguments->json && command_runs_as_perf())
		return error_advise(error_usage("-j: perf's JSON lines are not written"),
				    "use -x, or hotwait stat --json");
	if (arguments->json && arguments->separator)
		return error_usage("--json and -x are two formats: give one of them");
	if (arguments->separator && !*arguments->separator)
		return error_usage("-x needs a separator, such as -x,");
	if (arguments->per_thread && arguments->per_cpu)
		return error_usage("--per-thread and -A do not go together");
	if (arguments->append && !arguments->output)
		return error_usage("--append needs -o FILE");
	if (arguments->separator && text_equal(arguments->separator, "\\t"))
		arguments->separator = "\t";
	if (arguments->per_thread || arguments->per_cpu)
		stat->split = arguments->per_thread ? SPLIT_BY_THREAD : SPLIT_BY_CPU;
	stat->interval_ns = MIN(arguments->interval_ms, INTERVAL_MAX_MS) * NS_PER_MS;
	stat->report_interval = report_interval;
	stat->context = arguments;
	arguments->intervals = json_array();
	return record_options_complete(&stat->watch, operands);
}

/* Intervals are meant to be read while they are written, so they go straight to the file. */
static struct error *open_output(struct arguments *arguments, struct output_file *file)
{
	const char *path = arguments->output;
	TRY(inputs_protect(&(struct inputs){ .command = arguments->stat.watch.command }, path));
	TRY(arguments->append ? output_file_append(file, path) : output_file_open(file, path));
	if (arguments->interval_ms && !arguments->json)
		TRY(output_file_publish(file));
	arguments->stream = path || arguments->json ? file->stream : stderr;
	return NULL;
}

static struct error *run(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	TRY(complete(arguments, operands));
	AUTO(output_file_close) struct output_file file = { 0 };
	TRY(open_output(arguments, &file));
	AUTO(interrupts_deinit) struct interrupts interrupts = { 0 };
	TRY(interrupts_init(&interrupts));
	arguments->stat.watch.interrupts = &interrupts;

	AUTO(stat_result_deinit) struct stat_result result = { 0 };
	struct error *err = stat_run(&arguments->stat, &result);
	if (err) {
		*status = result.wall_ns.count ? 0 : result.exit_status;
		return err;
	}
	/* If nobody reads the counts, the program's exit status must still come through. */
	err = report(arguments, &result) ?: output_file_commit(&file);
	*status = !err || err->errnum == EPIPE ?
			  status_or_signal(result.exit_status, result.signal) :
			  0;
	return err;
}

static void deinit(void *context)
{
	struct arguments *arguments = context;
	record_options_deinit(&arguments->stat.watch);
	text_list_deinit(&arguments->stat.syscalls);
	text_list_deinit(&arguments->stat.metrics);
	json_decref(arguments->intervals);
}

const struct cli_command stat_command = {
	.name = "stat",
	.synopsis = "[OPTIONS] [--] PROGRAM...",
	.summary = "Count events over a program, its regions or its system calls",
	.description =
		"Counts over the program and all that it starts. An event that cannot be counted says "
		"why. Regions that the program marks with libhotwait get a table of their own.\n\n"
		"With -p, -t, -a, -C or -G, the program is optional, and only says how long to count.",
	.groups =
		(const struct cli_group[]){
			{ "What to count", counting_options },
			{ NULL, perf_stat_options, FIELD(stat) },
			WATCHING_GROUP(struct arguments, stat.watch),
			DURATION_GROUP(struct arguments, stat.watch),
			{ NULL, perf_watching_options, FIELD(stat.watch) },
			{ "Output", output_options },
			{ 0 },
		},
	.examples =
		(const struct cli_example[]){
			{ "hotwait stat -r 10 ./parse big.json",
			  "The usual counters, over ten runs" },
			{ "hotwait stat -dd --exact ./short",
			  "Caches and TLBs too, with nothing scaled" },
			{ "hotwait stat --syscall read cat big.log", "What one read() counts" },
			{ "hotwait stat -I 1000 --per-thread -p 1234",
			  "Each thread of a server, every second" },
			{ 0 },
		},
	.runs_target = true,
	.passes_status = true,
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run,
};

static struct error *run_trace(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	struct stat_options *stat = &arguments->stat;
	if (!arguments->sums_calls)
		return error_advise(
			error_usage("hotwait sums system calls up, and does not list them"),
			"add -s, or record -e 'syscalls:sys_enter_*' and run script");
	if (!stat->syscalls.count)
		vector_push(&stat->syscalls, string_copy("*"));
	vector_push(&stat->watch.capture.events, string_copy("task-clock"));
	return run(context, operands, status);
}

static const struct cli_option trace_options[] = {
	{ 's', "summary", NULL, parse_flag, FIELD(sums_calls), "Give each call's count and time" },
	{ 'e', "event", "NAMES", parse_text_list, FIELD(stat.syscalls), "Only these calls" },
	{ 0, "expr", "NAMES", parse_text_list, FIELD(stat.syscalls) },
	{ 'o', "output", "FILE", parse_text, FIELD(output), "Write here" },
	REFUSED('S', "with-summary", "-s gives the summary alone"),
	REFUSED(0, "errno-summary", "record -e raw_syscalls:sys_exit, and report --sort id,ret"),
	REFUSED(0, "duration", "hotwait report --view wait --sort syscall shows the slow calls"),
	{ 0 },
};

const struct cli_command trace_command = {
	.name = "trace",
	.synopsis = "-s [OPTIONS] [--] PROGRAM...",
	.summary = "Sum up a program's system calls, as stat --syscall does",
	.groups = (const struct cli_group[]){ { "What to count", trace_options },
					      WATCHING_GROUP(struct arguments, stat.watch),
					      { 0 } },
	.runs_target = true,
	.passes_status = true,
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run_trace,
};
