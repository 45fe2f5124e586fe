#include "cli/reading.h"

#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "run/files/inputs.h"

struct error *parse_view(const char *text, void *field)
{
	int index;
	TRY(parse_choice(text, view_names, &index));
	struct query_filter *filter = field;
	filter->view = index;
	filter->view_chosen = true;
	return NULL;
}

static struct error *parse_frames(const char *text, void *field)
{
	int index;
	TRY(parse_choice(text, frame_choice_names, &index));
	*(enum frame_choice *)field = index;
	return NULL;
}

/* Reads seconds up to `stop`, and moves `*text` past it. Nothing at all is 0. */
static bool read_seconds(const char **text, char stop, uint64_t *ns)
{
	char *end;
	double seconds = strtod(*text, &end);
	if (*end != stop || !(seconds >= 0 && seconds < 1e9))
		return false;
	*ns = (uint64_t)llround(seconds * NS_PER_S);
	*text = end + 1;
	return true;
}

static struct error *parse_time_range(const char *text, void *field)
{
	struct time_range *range = field;
	const char *rest = text;
	if (!read_seconds(&rest, ',', &range->from_ns) || !read_seconds(&rest, 0, &range->to_ns))
		return error_advise(error_usage("'%s' is not a range of seconds", text),
				    "write FROM,TO, such as 0.5,2; either may be left out");
	if (!text_ends_with(text, ",") && range->to_ns <= range->from_ns)
		return error_usage("the range '%s' must end after it starts", text);
	return NULL;
}

/* A moment in local time, or an age. */
static struct error *parse_moment(const char *text, void *field)
{
	static const char *const formats[] = { "%F %T", "%FT%T", "%F %R", "%FT%R", "%T", "%R" };
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME), age_ns;
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct tm moment;
		localtime_r(&(time_t){ (time_t)(now_ns / NS_PER_S) }, &moment);
		moment.tm_sec = 0;
		moment.tm_isdst = -1;
		const char *end = strptime(text, formats[i], &moment);
		time_t seconds = end && !*end ? mktime(&moment) : -1;
		if (seconds > 0) {
			*(uint64_t *)field = (uint64_t)seconds * NS_PER_S;
			return NULL;
		}
	}
	if (error_discard(parse_seconds(text, &age_ns)))
		return error_usage(
			"'%s' is neither an age, such as 10m, nor a time, such as 14:30 or "
			"'2025-01-31 14:30'",
			text);
	*(uint64_t *)field = MAX(elapsed_ns(age_ns, now_ns), 1);
	return NULL;
}

#define FIELD(member) offsetof(struct reading_options, member)

const struct cli_option reading_option_table[] = {
	{ 'i', "input", "FILE", parse_text, FIELD(load.path),
	  "A recording, an archive or a perf.data; - is standard input (default hotwait.data, else "
	  "perf.data)" },
	{ 0, "dir", "DIR", parse_text, FIELD(load.path),
	  "Read a daemon's folder as one recording" },
	{ 0, "view", "cpu|wait|wall|allocated|peak|leaked", parse_view, FIELD(filter),
	  "Time running (the default), blocked or waiting for a CPU, or both; or, with --heap, the "
	  "bytes ever allocated, live at the peak, or live at the end" },
	{ 'e', "event", "EVENT", parse_text, FIELD(filter.event),
	  "The event to show, of those recorded (default: the first)" },
	{ 'c', "comm", "NAMES", parse_text_list, FIELD(filter.comms),
	  "Only threads of these names; write a comma within one as \\," },
	{ 0, "pid", "PIDS", parse_id_list, FIELD(filter.pids), "Only these processes" },
	{ 0, "tid", "TIDS", parse_id_list, FIELD(filter.tids), "Only these threads" },
	{ 'C', "cpu", "CPUS", parse_id_list, FIELD(filter.cpus), "Only these CPUs, such as 0,2-3" },
	{ 'd', "dso", "NAMES", parse_text_list, FIELD(filter.dsos),
	  "Only time in these executables and libraries" },
	{ 'S', "symbol", "NAMES", parse_symbols, FIELD(filter.symbols),
	  "Only time in these functions" },
#define LABEL(key, name, type, shared, help) \
	{ 0, name, "NAMES", parse_text_list, FIELD(filter.labels[LABEL_##key]), help },
#include "base/labels.def"
#undef LABEL
	{ 0, "slower-than", "DURATION", parse_seconds, FIELD(filter.slower_than_ns),
	  "Only time within calls that took longer than this, such as 5ms; see hotwait calls" },
	{ 0, "call", "NAME", parse_text, FIELD(filter.call),
	  "Only time within the calls that hotwait calls lists under this name" },
	{ 0, "time", "FROM,TO", parse_time_range, FIELD(filter.time),
	  "Only this stretch, in seconds from the start, or as script prints them" },
	{ 0, "since", "WHEN", parse_moment, FIELD(load.since_ns),
	  "Only from this local time (14:30, '2025-01-31 14:30') or age (10m) on" },
	{ 0, "until", "WHEN", parse_moment, FIELD(load.until_ns), "Only up to this time or age" },
	{ 0, "symfs", "DIR", parse_text, FIELD(load.symfs), "Look for binaries under this folder" },
	{ 0, "no-inline", NULL, parse_flag, FIELD(filter.no_inline),
	  "Do not show inlined calls as frames" },
	{ 0, "frames", "language|native|all", parse_frames, FIELD(filter.frames),
	  "Python, Java and the like in their own terms (the default), as machine code, or both" },
	{ 'f', "force", NULL, parse_flag, FIELD(load.force), "Read a file that another user owns" },
	/* As perf spells them. */
	{ 0, "comms", "NAMES", parse_text_list, FIELD(filter.comms) },
	{ 0, "dsos", "NAMES", parse_text_list, FIELD(filter.dsos) },
	{ 0, "symbols", "NAMES", parse_symbols, FIELD(filter.symbols) },
	{ 0 },
};

struct error *reading_refuse_operands(char **operands)
{
	struct error *err = refuse_operands(operands);
	if (err && access(operands[0], F_OK) == 0)
		return error_advise(err, "to read that file, write -i %s", operands[0]);
	return err;
}

void reading_options_deinit(struct reading_options *options)
{
	query_filter_deinit(&options->filter);
}

static struct error *apply_calendar(const struct load_options *load,
				    const struct recording *recording, struct time_range *range)
{
	if (!load->since_ns && !load->until_ns)
		return NULL;
	if (!recording->epoch_start_ns)
		return error_advise(
			error_create("%s does not say when it was made", load_path(load)),
			"use --time, which counts from its start");
	range->from_ns = MAX(range->from_ns, elapsed_ns(recording->epoch_start_ns, load->since_ns));
	if (load->until_ns)
		range->to_ns = MIN(range->to_ns ?: UINT64_MAX,
				   elapsed_ns(recording->epoch_start_ns, load->until_ns));
	if (range->from_ns > recording->end_ns ||
	    (load->until_ns && range->to_ns <= range->from_ns))
		return error_create("%s holds nothing from that time", load_path(load));
	return NULL;
}

/* perf takes the times that `script` prints. They are told from ours by lying past the end. */
static void accept_clock_times(const struct recording *recording, struct time_range *range)
{
	uint64_t start_ns = recording->clock_start_ns;
	if ((range->from_ns ?: range->to_ns) <= recording->end_ns ||
	    (range->to_ns ?: range->from_ns) <= start_ns ||
	    elapsed_ns(start_ns, range->from_ns) > recording->end_ns)
		return;
	*range = (struct time_range){ elapsed_ns(start_ns, range->from_ns),
				      elapsed_ns(start_ns, range->to_ns) };
}

/* An empty answer should not pass for "no time was spent there". */
static void warn_of_misses(const struct reading_options *options, const struct profile *profile)
{
	const struct query_filter *filter = &options->filter;
	if (view_has_waits(filter->view) && !(profile->recording.flags & RECORDING_WAITS))
		notify_warn(&terminal_notifier,
			    "waits were not measured in this recording; make one "
			    "with `hotwait record`, without --no-waits");
	if (filter->time.from_ns > profile->recording.end_ns)
		notify_warn(&terminal_notifier, "--time: the recording ends after %s",
			    format_duration(profile->recording.end_ns).text);
	vector_for_each(comm, &filter->comms)
		if (!string_lookup(&profile->strings, *comm))
			notify_warn(&terminal_notifier, "--comm: no thread is called '%s'%s", *comm,
				    strlen(*comm) > THREAD_NAME_MAX ?
					    "; Linux keeps 15 bytes of a name" :
					    "");
}

struct error *reading_open(const struct reading_options *options, struct reading *reading)
{
	struct load_options load = options->load;
	load.notifier = &terminal_notifier;
	AUTO(profile_release) struct profile *profile = NULL;
	TRY(profile_load(&load, &profile));
	struct query_filter filter = options->filter;
	accept_clock_times(&profile->recording, &filter.time);
	TRY(apply_calendar(&load, &profile->recording, &filter.time));
	TRY(query_create(profile, &filter, &reading->query));
	warn_of_misses(options, profile);
	reading->path = load_path(&load);
	reading->profile = TAKE(profile);
	return NULL;
}

struct error *reading_protect(const struct reading *reading, const char *output)
{
	return inputs_protect(
		&(struct inputs){ .path = reading->path, .profile = reading->profile }, output);
}

void reading_close(struct reading *reading)
{
	if (reading->profile && profile_was_changed(reading->profile))
		notify_warn(&terminal_notifier,
			    "%s changed while it was being read, so samples are missing",
			    reading->path);
	query_destroy(TAKE(reading->query));
	profile_destroy(TAKE(reading->profile));
}
