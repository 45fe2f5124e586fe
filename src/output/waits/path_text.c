#include <inttypes.h>

#include "analysis/summary/summary.h"

#include "analysis/query/totals.h"
#include "output/waits/path.h"

#define TIMELINE_WIDTH 40
#define COMMAND_WIDTH 100
#define ACTIVITIES_SHOWN 3

/* One thing that a thread did on the path, however many steps it took. */
struct leg_activity {
	struct path_step like;
	uint64_t ns;
};

/* One thread under one command line, and its part in the path. */
struct leg {
	const struct path_step *last; /* for the name: a thread is born with its creator's */
	uint64_t ns;
	uint64_t cells[TIMELINE_WIDTH][STATE_COUNT];
	VECTOR(struct leg_activity) activities;
};

DEFINE_VECTOR(legs, struct leg);
DEFINE_MAP(total_map, uint64_t, uint64_t);

static void legs_deinit(struct legs *legs)
{
	vector_for_each(leg, legs)
		vector_deinit(&leg->activities);
	vector_deinit(legs);
}

static void leg_add(struct leg *leg, const struct path *path, const struct path_step *step)
{
	leg->last = step;
	leg->ns += step->duration_ns;
	uint64_t cell_ns = path->wall_ns / TIMELINE_WIDTH + 1;
	uint64_t from_ns = step->start_ns - path->start_ns, to_ns = from_ns + step->duration_ns;
	for (uint64_t cell = from_ns / cell_ns; cell < TIMELINE_WIDTH && cell * cell_ns < to_ns;
	     cell++)
		leg->cells[cell][step->state] +=
			MIN(to_ns, (cell + 1) * cell_ns) - MAX(from_ns, cell * cell_ns);

	/* Where it was when it lost the CPU says little. */
	struct path_step like = *step;
	like.function = step->state == STATE_RUNNABLE ? FUNCTION_UNKNOWN : step->function;
	vector_for_each(activity, &leg->activities) {
		if (activity->like.reason == like.reason &&
		    activity->like.function == like.function &&
		    activity->like.labels == like.labels) {
			activity->ns += step->duration_ns;
			return;
		}
	}
	vector_push(&leg->activities, { like, step->duration_ns });
}

/* In the order in which they first take part. Unless `all`, only those with 1% or more. */
static void gather_legs(const struct path *path, bool all, struct legs *legs)
{
	AUTO(total_map_deinit) struct total_map totals = { 0 };
	vector_for_each(step, path)
		*total_map_insert(&totals, key_pair(step->thread, step->command), NULL) +=
			step->duration_ns;
	AUTO(index_map_deinit) struct index_map indexes = { 0 };
	vector_for_each(step, path) {
		uint64_t key = key_pair(step->thread, step->command);
		if (!all && *total_map_insert(&totals, key, NULL) < path->wall_ns / 100)
			continue;
		uint32_t *index = index_map_insert(&indexes, key, NULL);
		*index = *index ?: (uint32_t)legs->count + 1;
		vector_resize(legs, MAX(legs->count, *index));
		leg_add(&legs->items[*index - 1], path, step);
	}
}

static void print_timeline(FILE *stream, const struct leg *leg)
{
	for (int cell = 0; cell < TIMELINE_WIDTH; cell++) {
		const uint64_t *ns = leg->cells[cell];
		int most = STATE_RUNNING;
		for (int state = 0; state < STATE_COUNT; state++)
			most = ns[state] > ns[most] ? state : most;
		fputc(ns[most] ? "#+-"[most] : ' ', stream);
	}
}

static int compare_activities(const void *left, const void *right)
{
	const struct leg_activity *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: COMPARE(a->like.start_ns, b->like.start_ns);
}

/* Makes one activity of all its running, which keeps a function only if that had the most of it. */
static void join_running(struct leg *leg)
{
	struct leg_activity longest = { 0 };
	uint64_t running_ns = 0;
	size_t kept = 0;
	vector_for_each(activity, &leg->activities) {
		if (activity->like.state != STATE_RUNNING) {
			leg->activities.items[kept++] = *activity;
			continue;
		}
		running_ns += activity->ns;
		longest = activity->ns > longest.ns ? *activity : longest;
	}
	leg->activities.count = kept;
	if (longest.ns <= running_ns / 2)
		longest.like.function = FUNCTION_UNKNOWN;
	if (running_ns)
		vector_push(&leg->activities, { longest.like, running_ns });
}

static void print_name(FILE *stream, const struct query *query, const struct path_step *step,
		       bool all)
{
	const struct profile *profile = query->profile;
	const struct profile_thread *thread = &profile->threads.items[step->thread];
	if (thread->process != step->thread) {
		fprintf(stream, "thread %" PRIu32 " (", thread->tid);
		text_print(stream, profile_string(profile, step->comm));
		fputs(") of ", stream);
	}
	const char *command = profile_string(profile, step->command);
	AUTO(mem_free) char *start = string_copy_n(command, all ? SIZE_MAX : COMMAND_WIDTH);
	text_print(stream, start);
	fputs(command[strlen(start)] ? " ...\n" : "\n", stream);
}

static void print_leg(FILE *stream, const struct query *query, const struct path *path,
		      struct leg *leg, bool all)
{
	fputc('|', stream);
	print_timeline(stream, leg);
	fprintf(stream, "| %8s %3.0f%%  ", format_duration(leg->ns).text,
		percent_of(leg->ns, path->wall_ns));
	print_name(stream, query, leg->last, all);

	join_running(leg);
	vector_sort(&leg->activities, compare_activities);
	for (size_t i = 0;
	     i < (all ? leg->activities.count : MIN(leg->activities.count, ACTIVITIES_SHOWN));
	     i++) {
		const struct leg_activity *activity = &leg->activities.items[i];
		if (!all && activity->ns < path->wall_ns / 50)
			break;
		fprintf(stream, "|%*s| %15s  %s ", TIMELINE_WIDTH, "", "",
			format_duration(activity->ns).text);
		AUTO(vector_deinit) struct buffer resource = { 0 };
		path_step_label(query, &activity->like, LABEL_RESOURCE, &resource);
		AUTO(mem_free) char *what =
			wait_describe(activity->like.reason, NULL,
				      activity->like.lock ? NULL : buffer_text(&resource));
		text_print(stream, what);
		if (activity->like.function) {
			fputs(activity->like.state == STATE_RUNNING ? ", mostly in " : " in ",
			      stream);
			text_print(stream, query->functions.items[activity->like.function].name);
		}
		fputs(activity->like.unfollowed ? " (not followed)\n" : "\n", stream);
	}
}

static void print_limits(FILE *stream, const struct query *query, const struct path *path)
{
	const struct recording *recording = &query->profile->recording;
	if (recording->runs > 1)
		fprintf(stream, "This is one of %" PRIu32 " runs; --time chooses another.\n",
			recording->runs);
	if (path->approximate_ns >= path->wall_ns / 100 && path->approximate_ns)
		fprintf(stream,
			"! %.0f%% of the path is approximate: it may hold short waits that were not kept, or a hand-over that was inferred.\n",
			percent_of(path->approximate_ns, path->wall_ns));
	const char *const endings[PATH_STOP_COUNT] = {
		[PATH_WAKER_UNSEEN] =
			recording->flags & RECORDING_WAKERS ?
				"was ended by something that the recording does not show." :
				"was ended by something that the recording does not show.\n  It has "
				"only forks, exits and the owners of locks; the bpf method sees who "
				"wakes whom.",
		[PATH_WAKER_OUTSIDE] = "was ended from outside the recorded processes.",
		[PATH_NEVER_WOKEN] = "had not ended when the recording did.",
	};
	for (int stop = PATH_WAKER_UNSEEN; stop < PATH_STOP_COUNT; stop++)
		if (path->stopped_ns[stop] && path->stopped_ns[stop] >= path->wall_ns / 100)
			fprintf(stream, "! %s of waiting (%.0f%%) %s\n",
				format_duration(path->stopped_ns[stop]).text,
				percent_of(path->stopped_ns[stop], path->wall_ns), endings[stop]);
}

void path_print(FILE *stream, const struct query *query, const struct path *path, bool all)
{
	const uint64_t *ns = path->state_ns;
	fprintf(stream,
		"Critical path %s = running %s (%.0f%%) + waiting for a CPU %s (%.0f%%) + blocked %s (%.0f%%)\n\n",
		format_duration(path->wall_ns).text, format_duration(ns[STATE_RUNNING]).text,
		percent_of(ns[STATE_RUNNING], path->wall_ns),
		format_duration(ns[STATE_RUNNABLE]).text,
		percent_of(ns[STATE_RUNNABLE], path->wall_ns),
		format_duration(ns[STATE_BLOCKED]).text,
		percent_of(ns[STATE_BLOCKED], path->wall_ns));
	fprintf(stream, " %-*s\n", TIMELINE_WIDTH, "# running  + awaiting a CPU  - blocked");

	AUTO(legs_deinit) struct legs legs = { 0 };
	gather_legs(path, all, &legs);
	uint64_t rest_ns = path->wall_ns;
	vector_for_each(leg, &legs) {
		print_leg(stream, query, path, leg, all);
		rest_ns -= leg->ns;
	}
	if (rest_ns)
		fprintf(stream, " %*s  %8s %3.0f%%  others, each under 1%%: --all shows them\n",
			TIMELINE_WIDTH, "", format_duration(rest_ns).text,
			percent_of(rest_ns, path->wall_ns));
	fputc('\n', stream);
	print_limits(stream, query, path);
}
