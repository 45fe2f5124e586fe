#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/reading.h"
#include "cli/record_options.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "output/browser/browser.h"
#include "output/text/report.h"
#include "run/files/destination.h"
#include "run/session/live_view.h"

#define PRINTED_ROWS 20

struct arguments {
	struct recording_options recording;
	struct query_filter filter;
	uint64_t delay_ns;
	const char *output;
	bool stdio;
};

#define FIELD(member) offsetof(struct arguments, member)

static const struct cli_option options[] = {
	{ 0, "view", "cpu|wait|wall", parse_view, FIELD(filter.view), "The view to start in" },
	{ 'd', "delay", "SECONDS", parse_seconds, FIELD(delay_ns), "Between updates (default 1)" },
	{ 0, "stdio", NULL, parse_flag, FIELD(stdio),
	  "Print a table at each update, even on a terminal" },
	{ 'o', "output", "FILE", parse_text, FIELD(output), "Also save the recording here" },
	{ 'q', "quiet", NULL, parse_ignored, 0, "Ignored" },
	{ 'f', "force", NULL, parse_ignored, 0, "Ignored, as by perf" },
	{ 0 },
};

/* What would be written to the terminal while the browser has it, kept until afterwards. */
struct held_output {
	int fd; /* for the program's output and our warnings */
	int null_fd;
	int stdio[3];
	struct notifier notifier;
};

static void hold_warning(void *context, const char *text)
{
	AUTO(vector_deinit) struct buffer line = { 0 };
	buffer_append_text(&line, "hotwait: warning: ");
	text_append_printable(&line, text);
	buffer_append_text(&line, "\n");
	error_discard(fd_write_all(((struct held_output *)context)->fd, line.items, line.count));
}

static struct error *held_output_init(struct held_output *held)
{
	TRY(file_create_spool(&held->fd));
	held->null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	if (held->null_fd < 0 || fcntl(held->fd, F_SETFL, O_APPEND))
		return error_from_errno(errno, "setting the program's input and output aside");
	held->stdio[STDIN_FILENO] = isatty(STDIN_FILENO) ? held->null_fd : -1;
	held->stdio[STDOUT_FILENO] = held->fd;
	held->stdio[STDERR_FILENO] = isatty(STDERR_FILENO) ? held->fd : -1;
	held->notifier = (struct notifier){ .warn = hold_warning, .context = held };
	return NULL;
}

static void held_output_deinit(struct held_output *held)
{
	char block[4096];
	off_t offset = 0;
	for (ssize_t size; (size = pread(held->fd, block, sizeof(block), offset)) > 0;
	     offset += size)
		fwrite(block, 1, (size_t)size, stdout);
	fd_close(&held->fd);
	fd_close(&held->null_fd);
}

/* The recording, and the file behind it: the user's, or one without a name. */
struct watch {
	struct interrupts interrupts;
	struct destination destination;
	int anonymous_fd;
	struct live_recording *live;
};

static struct error *watch_start(struct watch *watch, struct arguments *arguments,
				 const int stdio[3])
{
	arguments->recording.interrupts = &watch->interrupts;
	if (!arguments->output) {
		TRY(file_create_spool(&watch->anonymous_fd));
		return live_recording_start(&arguments->recording, watch->anonymous_fd, stdio,
					    &watch->live);
	}
	TRY(destination_init(&watch->destination, arguments->output,
			     &(struct inputs){ .command = arguments->recording.command },
			     &terminal_notifier));
	TRY(live_recording_start(&arguments->recording, watch->destination.fd, stdio,
				 &watch->live));
	return destination_publish(&watch->destination);
}

static struct error *watch_finish(struct watch *watch, int *status)
{
	struct error *err = live_recording_stop(watch->live);
	TRY(watch->anonymous_fd < 0 ? destination_complete(&watch->destination, err) : err);
	const struct run_result *result = live_recording_result(watch->live);
	if (!*status && !result->cut_short)
		*status = status_or_signal(result->target.exit_status, result->target.signal);
	return NULL;
}

static void watch_deinit(struct watch *watch)
{
	live_recording_destroy(watch->live);
	destination_deinit(&watch->destination);
	fd_close(&watch->anonymous_fd);
	interrupts_deinit(&watch->interrupts);
}

static struct error *browse(struct arguments *arguments, int *status)
{
	AUTO(held_output_deinit) struct held_output held = { -1, -1 };
	TRY(held_output_init(&held));
	arguments->recording.capture.notifier = &held.notifier;
	AUTO(watch_deinit) struct watch watch = { .anonymous_fd = -1 };
	TRY(interrupts_init_beside_screen(&watch.interrupts));
	TRY(watch_start(&watch, arguments, held.stdio));
	const struct live_recording *live = watch.live;

	int signal;
	TRY(browser_run(&(struct browser_options){ .profile = live_recording_profile(live),
						   .filter = &arguments->filter,
						   .colour = terminal_has_colour(stdout),
						   .refresh_ns = arguments->delay_ns,
						   .ended_fd = live_recording_ended_fd(live) },
			&signal));
	*status = status_or_signal(0, signal);
	return watch_finish(&watch, status);
}

/* Prints what was recorded since the last call. */
static struct error *print_update(struct profile *profile, struct query_filter *filter)
{
	profile_refresh(profile);
	if (profile->recording.end_ns <= filter->time.from_ns)
		return NULL;
	filter->time.to_ns = profile->recording.end_ns;
	AUTO(query_release) struct query *query = NULL;
	TRY(query_create(profile, filter, &query));
	struct sort_keys keys;
	TRY(sort_keys_parse(SORT_DEFAULT, profile, &keys));
	AUTO(table_deinit) struct table table;
	table_init(&table, query, &keys);
	table.count = MIN(table.count, PRINTED_ROWS);

	report_print(stdout, &table, NULL, &(struct report_options){ .graph.kind = GRAPH_NONE },
		     &(struct text_style){ terminal_has_colour(stdout), terminal_width(stdout) });
	filter->time.from_ns = filter->time.to_ns;
	if (putchar('\n') == EOF || fflush(stdout))
		return error_from_errno(errno, "writing to standard output");
	return NULL;
}

static struct error *print_updates(struct arguments *arguments, int *status)
{
	AUTO(watch_deinit) struct watch watch = { .anonymous_fd = -1 };
	TRY(interrupts_init(&watch.interrupts));
	TRY(watch_start(&watch, arguments, NULL));
	const struct live_recording *live = watch.live;

	struct pollfd ended = { live_recording_ended_fd(live), POLLIN };
	struct timespec delay = timespec_from_ns(arguments->delay_ns);
	while (ppoll(&ended, 1, &delay, NULL) <= 0)
		TRY(print_update(live_recording_profile(live), &arguments->filter));
	TRY(watch_finish(&watch, status));
	return print_update(live_recording_profile(live), &arguments->filter);
}

static struct error *run(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	struct capture_options *capture = &arguments->recording.capture;
	if (!*operands && !capture_watches_others(capture))
		capture->all_cpus = true;
	TRY(record_options_complete(&arguments->recording, operands));
	if (arguments->output)
		TRY(destination_refuse_shared(arguments->output, "the display"));
	arguments->delay_ns = arguments->delay_ns ?: NS_PER_S;
	arguments->recording.flush_interval_ns = MIN(arguments->delay_ns, NS_PER_S) / 2;
	arguments->filter.no_idle = true;
	if (arguments->stdio || !screen_is_possible())
		return print_updates(arguments, status);
	return browse(arguments, status);
}

static void deinit(void *context)
{
	record_options_deinit(&((struct arguments *)context)->recording);
}

const struct cli_command top_command = {
	.name = "top",
	.synopsis = "[OPTIONS] [[--] PROGRAM...]",
	.summary = "Watch where the time goes, live",
	.description =
		"The browser of hotwait report, on the last ten seconds; ? lists the keys. With "
		"nothing named, it watches the whole system. No file is written without -o.\n\n"
		"A program that top starts ends when top does, and its output is shown then.",
	.groups =
		(const struct cli_group[]){
			{ "Showing", options },
			WATCHING_GROUP(struct arguments, recording),
			DURATION_GROUP(struct arguments, recording),
			SAMPLING_GROUP(struct arguments, recording),
			{ 0 },
		},
	.examples =
		(const struct cli_example[]){
			{ "sudo hotwait top", "Watch the whole system." },
			{ "hotwait top -p 1234 --view wall",
			  "Watch a process, running and waiting." },
			{ 0 },
		},
	.runs_target = true,
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run,
};
