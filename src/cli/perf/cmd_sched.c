/* sched latency and sched timehist. */
#include "cli/perf/options.h"
#include "cli/reading.h"
#include "cli/terminal.h"
#include "output/perf/sched.h"

struct arguments {
	struct reading_options reading;
	int order; /* enum latency_order */
};

#define FIELD(name) offsetof(struct arguments, name)

/* Only the first key counts: times are seldom equal. */
static struct error *parse_order(const char *text, void *field)
{
	static const char *const names[] = { "avg", "max", "switch", "runtime", NULL };
	AUTO(mem_free) char *first = string_copy_n(text, strcspn(text, ","));
	return parse_choice(first, names, field);
}

static const struct cli_option latency_options[] = {
	{ 's', "sort", "avg|max|switch|runtime", parse_order, FIELD(order), "What comes first" },
	ACCEPTED('p', "pids", NULL),
	{ 0 },
};

static const struct cli_option timehist_options[] = {
	{ 'p', NULL, "PIDS", parse_id_list, FIELD(reading.filter.pids) },
	{ 't', NULL, "TIDS", parse_id_list, FIELD(reading.filter.tids) },
	ACCEPTED(0, "no-call-graph", NULL),
	REFUSED('g', "call-graph", "hotwait script --view wait prints each wait's stack"),
	REFUSED('s', "summary", "hotwait sched latency sums up each thread"),
	REFUSED('w', "wakeups", "hotwait path shows who woke whom"),
	REFUSED('V', "cpu-visual", "hotwait export -o FILE.html has a timeline"),
	REFUSED('M', "migrations", "record -e cpu-migrations -c 1, and run hotwait script"),
	{ 0 },
};

static bool has_wakeups(const struct profile *profile)
{
	vector_for_each(event, &profile->events)
		if (text_starts_with(profile_string(profile, event->name), "sched:sched_wak"))
			return true;
	return !(profile->recording.flags & RECORDING_IMPORTED);
}

static struct error *open_waits(struct arguments *arguments, char **operands,
				struct reading *reading)
{
	TRY(reading_refuse_operands(operands));
	arguments->reading.filter.view = VIEW_WAIT;
	arguments->reading.load.no_lines = true;
	TRY(reading_open(&arguments->reading, reading));
	if (!(reading->profile->recording.flags & RECORDING_WAITS))
		return error_create("%s has no context switches", reading->path);
	if (!has_wakeups(reading->profile))
		notify_warn(
			&terminal_notifier,
			"%s has no sched:sched_waking, so the delays are only those of preemptions",
			reading->path);
	return NULL;
}

static struct error *run_latency(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	AUTO(reading_close) struct reading reading = { 0 };
	TRY(open_waits(arguments, operands, &reading));
	sched_print_latency(stdout, reading.query, arguments->order);
	return NULL;
}

static struct error *run_timehist(void *context, char **operands, int *status)
{
	AUTO(reading_close) struct reading reading = { 0 };
	TRY(open_waits(context, operands, &reading));
	sched_print_history(stdout, reading.query);
	return NULL;
}

static void deinit(void *context)
{
	reading_options_deinit(&((struct arguments *)context)->reading);
}

const struct cli_command sched_latency_command = {
	.name = "sched latency",
	.synopsis = "[OPTIONS]",
	.summary = "Show how long each thread waited for a CPU",
	.groups = (const struct cli_group[]){ { "The table", latency_options },
					      READING_GROUP(struct arguments, reading),
					      { 0 } },
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run_latency,
};

const struct cli_command sched_timehist_command = {
	.name = "sched timehist",
	.synopsis = "[OPTIONS]",
	.summary = "List the waits that were sampled, each with the run that followed it",
	.groups = (const struct cli_group[]){ READING_GROUP(struct arguments, reading),
					      { NULL, timehist_options },
					      { 0 } },
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run_timehist,
};
