/* The first part: a warm-up, then runs that are only timed and counted. */
#include <math.h>

#include "base/clock.h"
#include "run/compare/timed_run.h"
#include "run/compare/turns.h"

#define DEFAULT_EVENTS "instructions,cycles"
#define PAIRS_LEAST 5
#define PAIRS_MOST 1000
/* The kernel adds up a process's pages in batches. */
#define MEMORY_GRAIN (128 << 10)

enum { WALL, CPU, PEAK_MEMORY, PAGE_FAULTS, SWITCHES, FIRST_COUNTER };

static const struct {
	const char *id, *label;
	enum measure_unit unit;
	double grain;
} usual[FIRST_COUNTER] = {
	{ "wall", "wall time", MEASURE_NS },
	{ "cpu", "CPU time", MEASURE_NS, NS_PER_US },
	{ "peak-memory", "peak memory", MEASURE_BYTES, MEMORY_GRAIN },
	{ "page-faults", "page faults", MEASURE_COUNT, 1 },
	{ "context-switches", "context switches", MEASURE_COUNT, 1 },
};

struct column {
	struct number_list values[SIDE_COUNT];
	char *absence;
};

struct timing {
	struct turns *turns;
	struct plan plan;
	VECTOR(struct column) columns; /* the usual ones, then one for each event id */
	size_t decisive; /* the column that gives the verdict */
};

static void timing_deinit(struct timing *timing)
{
	plan_deinit(&timing->plan);
	vector_for_each(column, &timing->columns) {
		vector_deinit(&column->values[SIDE_OLD]);
		vector_deinit(&column->values[SIDE_NEW]);
		free(column->absence);
	}
	vector_deinit(&timing->columns);
}

static void keep_run(struct timing *timing, enum side side, const struct timed_run *run)
{
	const struct target_result *ended = &run->result.target;
	const struct rusage *usage = &ended->usage;
	const double values[FIRST_COUNTER] = {
		[WALL] = (double)target_wall_ns(ended),
		[CPU] = (double)target_cpu_ns(ended),
		[PEAK_MEMORY] = 1024.0 * (double)usage->ru_maxrss,
		[PAGE_FAULTS] = (double)(usage->ru_minflt + usage->ru_majflt),
		[SWITCHES] = (double)target_switches(ended),
	};
	for (size_t i = 0; i < FIRST_COUNTER; i++)
		vector_push(&timing->columns.items[i].values[side], values[i]);
	for (size_t id = 0; id < run->counters.events.count; id++) {
		struct column *column = &timing->columns.items[FIRST_COUNTER + id];
		const struct stat_count *count = &run->counters.whole.counts[id];
		vector_push(&column->values[side], count->runs.mean);
		if (count->reason && !column->absence)
			column->absence = string_copy(count->reason);
	}
}

static struct error *run_side(struct timing *timing, enum side side, bool keep)
{
	struct turns *turns = timing->turns;
	int stdio[3];
	rerun_begin(&turns->reruns[side], stdio);
	AUTO(timed_run_deinit) struct timed_run run = { 0 };
	TRY(timed_run_make(&run, turns->words[side].items, stdio, &timing->plan,
			   &turns->interrupts));
	if (turns_accept(turns, side, run.result.target.exit_status) && keep)
		keep_run(timing, side, &run);
	return NULL;
}

/* A program that fails at once is faster than any other. */
static struct error *check_statuses(const struct turns *turns)
{
	const struct compare_options *options = turns->options;
	int old = turns->reruns[SIDE_OLD].first_status, new = turns->reruns[SIDE_NEW].first_status;
	bool never_ran = old == TARGET_NOT_FOUND || old == TARGET_NOT_RUNNABLE;
	if (options->any_status || turns->ended)
		return NULL;
	if (old != new || never_ran)
		return error_advise(error_create("the first command exits with status %d, and the "
						 "second with %d",
						 old, new),
				    "if that is as it should be, add --any-status");
	if (old && options->must_succeed)
		return error_advise(error_create("both commands exit with status %d", old),
				    "if that is as it should be, add --any-status");
	if (old)
		notify_warn(options->capture.notifier, "both commands exit with status %d", old);
	return NULL;
}

static const struct event *column_event(const struct timing *timing, size_t index)
{
	return event_list_named(&timing->plan.events, index - FIRST_COUNTER);
}

static const char *column_id(const struct timing *timing, size_t index)
{
	return index < FIRST_COUNTER ? usual[index].id : column_event(timing, index)->name;
}

static struct series column_series(const struct timing *timing, size_t index)
{
	bool is_usual = index < FIRST_COUNTER;
	double grain = is_usual ? usual[index].grain : column_event(timing, index)->scale;
	return series_of(timing->columns.items[index].values, grain);
}

static void add_measure(struct timing *timing, size_t index, struct comparison *out)
{
	struct series series = column_series(timing, index);
	if (index < FIRST_COUNTER) {
		comparison_add_measure(out, usual[index].id, usual[index].label, usual[index].unit,
				       &series);
		return;
	}
	const struct event *event = column_event(timing, index);
	AUTO(mem_free) char *label =
		string_format("%s%s", event->name, event_is_user_only(event) ? ":u" : "");
	struct measure *measure = comparison_add_measure(
		out, event->name, label, event->is_clock ? MEASURE_NS : MEASURE_COUNT, &series);
	measure->absence = TAKE(timing->columns.items[index].absence);
}

static struct error *choose_columns(struct timing *timing, const struct compare_options *options)
{
	struct stat_options counting = { .watch.capture.events = options->events };
	char *defaults[] = { DEFAULT_EVENTS };
	if (!options->events.count)
		counting.watch.capture.events =
			(struct text_list){ defaults, ARRAY_SIZE(defaults) };
	TRY(plan_init(&timing->plan, &counting));
	vector_resize(&timing->columns, FIRST_COUNTER + timing->plan.events.id_count);

	AUTO(vector_deinit) struct buffer ids = { 0 };
	for (size_t i = 0; i < timing->columns.count; i++) {
		timing->decisive = i;
		if (!options->measure || text_equal(options->measure, column_id(timing, i)))
			return NULL;
		buffer_printf(&ids, "%s%s", i ? ", " : "", column_id(timing, i));
	}
	return error_advise(error_usage("--by: '%s' is not among the measures", options->measure),
			    "they are %s; -e counts other events", buffer_text(&ids));
}

static struct error *run_pairs(struct timing *timing, uint64_t deadline_ns)
{
	struct turns *turns = timing->turns;
	const struct column *decisive = &timing->columns.items[timing->decisive];
	struct round round = { "Timing", PAIRS_LEAST, PAIRS_MOST, clock_now_ns(), deadline_ns };
	bool is_tight = false;
	for (size_t pair = 0; round_goes_on(turns, &round, pair, is_tight); pair++) {
		for (size_t run = 2 * pair; run < 2 * pair + 2 && !turns->ended; run++)
			TRY(run_side(timing, turns_side(turns, run), true));
		if (decisive->absence)
			return error_create("cannot count %s: %s",
					    column_id(timing, timing->decisive), decisive->absence);
		struct series series = column_series(timing, timing->decisive);
		struct change change = change_of_pairs(&series);
		is_tight = turns_is_tight(turns, &change);
	}
	return NULL;
}

static void note_doubt(const struct turns *turns, struct comparison *out)
{
	const struct change *outcome = comparison_outcome(out);
	struct relative_change relative = change_relative(outcome);
	if (outcome->verdict || turns_is_tight(turns, outcome) || !isfinite(relative.high))
		return;
	const char *tip =
		turns->options->measure ? "" : ", and on a busy machine --by cpu is steadier";
	vector_push(&out->notes,
		    string_format("These runs vary too much to rule out a change of up to %.0f%%. "
				  "More of them (--duration, --runs) would show smaller ones%s.",
				  ceil(100 * fmax(relative.high, -relative.low)), tip));
}

struct error *turns_time(struct turns *turns, uint64_t deadline_ns, struct comparison *out)
{
	AUTO(timing_deinit) struct timing timing = { turns };
	TRY(choose_columns(&timing, turns->options));
	for (unsigned int side = 0; side < SIDE_COUNT && !turns->ended; side++)
		TRY(run_side(&timing, side, false));
	TRY(check_statuses(turns));
	TRY(run_pairs(&timing, deadline_ns));

	const struct number_list *wall_ns = timing.columns.items[WALL].values;
	size_t pairs = MIN(wall_ns[SIDE_OLD].count, wall_ns[SIDE_NEW].count);
	if (pairs < 2)
		return error_create("the runs ended before there were enough to compare");
	out->runs[SIDE_OLD] = out->runs[SIDE_NEW] = pairs;
	add_measure(&timing, timing.decisive, out);
	for (size_t i = 0; i < timing.columns.count; i++)
		if (i != timing.decisive)
			add_measure(&timing, i, out);
	note_doubt(turns, out);
	return NULL;
}
