/* The comparison of two recordings that were made apart. */
#include "analysis/compare/gate.h"
#include "analysis/compare/percentile.h"
#include "base/clock.h"

/* Starting a process takes a time that varies by about this much, whatever it goes on to do. */
#define START_JITTER_NS (100.0 * NS_PER_US)

struct sides {
	struct query *queries[SIDE_COUNT];
	struct number_list wall_ns[SIDE_COUNT];
};

static void sides_deinit(struct sides *sides)
{
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		query_destroy(sides->queries[side]);
		vector_deinit(&sides->wall_ns[side]);
	}
}

static bool both_have(const struct query *const queries[SIDE_COUNT], enum recording_flag flag)
{
	return queries[SIDE_OLD]->profile->recording.flags &
	       queries[SIDE_NEW]->profile->recording.flags & flag;
}

static bool is_narrowed(const struct query_filter *filter)
{
	return (filter->view_chosen && filter->view != VIEW_WALL) || filter->event ||
	       filter->time.from_ns || filter->time.to_ns || filter->pids.count ||
	       filter->tids.count || query_filter_splits_threads(filter);
}

/* Every run has a thread, which bounds what a damaged file can claim. */
static size_t run_count(const struct profile *profile)
{
	return MAX(MIN(profile->recording.runs, profile->threads.count), 1);
}

/* Returns whether the length of each run is its command's doing, and not that of who watched. */
static bool read_wall_times(const struct profile *profile, struct number_list *wall_ns)
{
	size_t runs = run_count(profile);
	vector_resize(wall_ns, runs);
	vector_for_each(run, wall_ns)
		*run = (double)profile->recording.wall_ns / (double)runs;
	vector_for_each(thread, &profile->threads)
		if (runs > 1 && (thread->flags & THREAD_LAUNCHED) && thread->run < runs)
			wall_ns->items[thread->run] =
				(double)elapsed_ns(thread->start_ns, thread->end_ns);
	uint32_t flags = profile->recording.flags;
	return (flags & RECORDING_EXITED) &&
	       !(flags & (RECORDING_ATTACHED | RECORDING_SYSTEM_WIDE));
}

static void add_measures(struct comparison *out, const struct sides *sides, bool by_wall)
{
	const struct query *query = sides->queries[SIDE_OLD];
	if (by_wall) {
		struct series series = series_of(sides->wall_ns, START_JITTER_NS);
		comparison_add_measure(out, "wall", "wall time", MEASURE_NS, &series);
	}
	if (query->unit != UNIT_NS)
		comparison_add_states(out, 1U << STATE_RUNNING, query_event_name(query),
				      query_event_name(query));
	else if (query->filter.view != VIEW_WAIT)
		comparison_add_states(out, 1U << STATE_RUNNING, "cpu", "CPU time");
	if (query->filter.view == VIEW_WALL &&
	    (query->filter.symbols.count || query->filter.labels[LABEL_REGION].count))
		comparison_add_elapsed(out);
	if (view_has_waits(query->filter.view)) {
		comparison_add_states(out, 1U << STATE_BLOCKED, "blocked", "blocked");
		comparison_add_states(out, 1U << STATE_RUNNABLE, "runnable", "waiting for a CPU");
	}
}

static bool differ_in(const struct sides *sides, size_t string_offset)
{
	const char *texts[SIDE_COUNT];
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		const struct profile *profile = sides->queries[side]->profile;
		uint32_t id;
		memcpy(&id, (const char *)&profile->recording + string_offset, sizeof(id));
		texts[side] = profile_string(profile, id);
	}
	return !text_equal(texts[SIDE_OLD], texts[SIDE_NEW]);
}

static void add_notes(struct comparison *out, const struct sides *sides, bool ran_to_the_end)
{
	const struct recording *old = &sides->queries[SIDE_OLD]->profile->recording;
	const struct recording *new = &sides->queries[SIDE_NEW]->profile->recording;
	bool is_single = MIN(out->runs[SIDE_OLD], out->runs[SIDE_NEW]) < RUNS_FOR_SPREAD;
	vector_push(
		&out->notes,
		string_format(
			"%s, so %.0f%% is allowed for that: a guess, which a busy machine "
			"can exceed. To measure it, and find smaller changes: hotwait "
			"compare 'OLD COMMAND' 'NEW COMMAND'",
			is_single ? "A single run cannot show how much runs vary" :
				    "Runs made at different times cannot show how the "
				    "machine's speed drifted between them",
			100 * change_drift_allowance(out->runs[SIDE_OLD], out->runs[SIDE_NEW])));
	if (!ran_to_the_end)
		vector_push(&out->notes,
			    string_format(
				    "These are not both whole runs of a command (they last %s and "
				    "%s): they compare only if they cover the same work.",
				    format_duration(old->wall_ns).text,
				    format_duration(new->wall_ns).text));
	else if (old->exit_status != new->exit_status)
		vector_push(
			&out->notes,
			string_format("The exit statuses differ (%u and %u): the commands may not "
				      "have done the same work.",
				      old->exit_status, new->exit_status));
	if (differ_in(sides, offsetof(struct recording, cpu_model)))
		vector_push(&out->notes,
			    string_copy("They were recorded on different processors."));
	if (differ_in(sides, offsetof(struct recording, capture)))
		vector_push(&out->notes,
			    string_copy("They were captured by different methods, which differ in "
					"what they cost and in what they see."));
}

/* A command that fails, or is stopped early, is faster than any other. */
static void check_endings(struct comparison *out, const struct query *const queries[SIDE_COUNT])
{
	const struct recording *old = &queries[SIDE_OLD]->profile->recording;
	const struct recording *new = &queries[SIDE_NEW]->profile->recording;
	if ((old->flags | new->flags) &
	    (RECORDING_ATTACHED | RECORDING_SYSTEM_WIDE | RECORDING_IMPORTED))
		return;
	if ((old->flags ^ new->flags) & RECORDING_EXITED)
		gate_object(
			out,
			"only one command ran to its end; if that is as it should be, add --any-status");
	else if ((old->flags & RECORDING_EXITED) && (old->exit_status || new->exit_status))
		gate_object(
			out,
			"the commands exited with statuses %u and %u; if that is as it should be, add --any-status",
			old->exit_status, new->exit_status);
}

static struct error *check_alike(const struct query *old, const struct query *new)
{
	if (old->unit == new->unit &&
	    (old->unit == UNIT_NS || text_equal(query_event_name(old), query_event_name(new))))
		return NULL;
	return error_advise(error_create("one recording is of %s and the other of %s",
					 query_event_name(old), query_event_name(new)),
			    "name an event that both have, with -e");
}

struct error *comparison_of_recordings(const struct query *const queries[SIDE_COUNT],
				       struct percentile by, bool any_status,
				       struct comparison *out)
{
	TRY(check_alike(queries[SIDE_OLD], queries[SIDE_NEW]));
	struct query_filter filter = queries[SIDE_OLD]->filter;
	filter.with_callees = filter.symbols.count;
	if (!filter.view_chosen && !filter.event && queries[SIDE_OLD]->unit == UNIT_NS &&
	    both_have(queries, RECORDING_WAITS))
		filter.view = VIEW_WALL;

	AUTO(sides_deinit) struct sides sides = { 0 };
	bool ran_to_the_end = true;
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		const struct profile *profile = queries[side]->profile;
		TRY(query_create(profile, &filter, &sides.queries[side]));
		lasting_names_learn(&out->costs.lasting, &sides.queries[side]->functions);
	}
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		const struct profile *profile = queries[side]->profile;
		ran_to_the_end &= read_wall_times(profile, &sides.wall_ns[side]);

		size_t runs = out->runs[side] = run_count(profile);
		AUTO(mem_free) uint8_t *same_side = memset(mem_alloc(runs, 1), (int)side, runs);
		run_costs_add(&out->costs, sides.queries[side], same_side, runs);
	}
	bool by_wall = ran_to_the_end && !is_narrowed(&filter);
	add_measures(out, &sides, by_wall);
	const struct side_runs runs[] = { { sides.queries[SIDE_OLD], NULL, out->runs[SIDE_OLD] },
					  { sides.queries[SIDE_NEW], NULL, out->runs[SIDE_NEW] } };
	if (by.name)
		TRY(comparison_add_percentile(out, by, runs));
	add_notes(out, &sides, ran_to_the_end);
	comparison_finish(out);
	if (!any_status)
		check_endings(out, queries);
	if (!by_wall && !by.name)
		gate_check_selection(out, (const struct query *const *)sides.queries);
	return NULL;
}
