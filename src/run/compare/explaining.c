/* The second part: both commands in one recording, in memory, to compare their functions. */
#include "analysis/compare/gate.h"
#include "analysis/compare/percentile.h"
#include "base/clock.h"
#include "base/file.h"
#include "run/compare/turns.h"
#include "run/session/recording.h"

/* Five times the usual: samples cost less than runs, and these runs do not give the wall time. */
#define FREQUENCY 4999
#define PAIRS_LEAST 4
#define PAIRS_MOST 200
/* On each side, for a function with a third of the time to be known to within a few per cent. */
#define CPU_WANTED_NS (3.0 * NS_PER_S)
/* A program that runs for less of its time is explained by its waits, which need few runs. */
#define MOSTLY_WAITING 0.1

struct explaining {
	struct turns *turns;
	struct recording_options options;
	struct recording_session *session;
	struct buffer sides; /* of each run */
	struct number_list wall_ns[SIDE_COUNT];
	double all_wall_ns, all_cpu_ns;
};

static void explaining_deinit(struct explaining *explaining)
{
	recording_session_destroy(explaining->session);
	vector_deinit(&explaining->sides);
	vector_deinit(&explaining->wall_ns[SIDE_OLD]);
	vector_deinit(&explaining->wall_ns[SIDE_NEW]);
}

static struct error *record_run(struct explaining *explaining)
{
	struct turns *turns = explaining->turns;
	enum side side = turns_side(turns, explaining->sides.count);
	explaining->options.command = turns->words[side].items;
	int stdio[3];
	rerun_begin(&turns->reruns[side], stdio);
	struct run_result result;
	TRY(recording_session_run(explaining->session, stdio, &result));
	if (!turns_accept(turns, side, result.target.exit_status))
		return NULL;

	double wall_ns = (double)target_wall_ns(&result.target);
	vector_push(&explaining->sides, side);
	vector_push(&explaining->wall_ns[side], wall_ns);
	explaining->all_wall_ns += wall_ns;
	explaining->all_cpu_ns += (double)target_cpu_ns(&result.target);
	return NULL;
}

static bool has_enough(const struct explaining *explaining)
{
	struct series series = series_of(explaining->wall_ns, 0);
	struct change wall = change_of_pairs(&series);
	return turns_is_tight(explaining->turns, &wall) &&
	       (explaining->all_cpu_ns >= SIDE_COUNT * CPU_WANTED_NS ||
		explaining->all_cpu_ns < MOSTLY_WAITING * explaining->all_wall_ns);
}

/* Puts the measures of what the filter selects before those of the whole commands. */
static void judge_selection(const struct query *query, struct comparison *out)
{
	AUTO(vector_deinit) typeof(out->measures) whole = out->measures;
	out->measures = (typeof(out->measures)){ 0 };
	comparison_add_states(out, 1U << STATE_RUNNING, "selected-cpu", "selected CPU time");
	if (query->filter.symbols.count || query->filter.labels[LABEL_REGION].count)
		comparison_add_elapsed(out);
	vector_for_each(measure, &whole)
		vector_push(&out->measures, *measure);
	gate_check_selection(out, (const struct query *[]){ query, query });
}

static struct error *read_costs(int fd, const struct explaining *explaining, struct comparison *out)
{
	const struct compare_options *options = explaining->turns->options;
	const struct buffer *sides = &explaining->sides;
	AUTO(profile_release) struct profile *profile = NULL;
	TRY(profile_open(fd, &profile));
	struct query_filter filter = options->filter;
	filter.view = VIEW_WALL;
	filter.no_inline = explaining->options.no_lines;
	filter.with_callees = filter.symbols.count;
	AUTO(query_release) struct query *query = NULL;
	TRY(query_create(profile, &filter, &query));
	lasting_names_learn(&out->costs.lasting, &query->functions);
	struct side_runs runs = { query, sides->items, sides->count - sides->count % SIDE_COUNT };
	run_costs_add(&out->costs, query, runs.sides, runs.count);
	if (options->percentile.name)
		return comparison_add_percentile(out, options->percentile,
						 (struct side_runs[]){ runs, runs });
	if (compare_is_filtered(options))
		judge_selection(query, out);
	return NULL;
}

struct error *turns_record(struct turns *turns, uint64_t deadline_ns, struct comparison *out)
{
	AUTO(fd_close) int fd = -1;
	TRY(file_create_anonymous(&fd));
	AUTO(explaining_deinit) struct explaining explaining = {
		.turns = turns,
		.options = { .capture = turns->options->capture,
			     .command = turns->words[SIDE_OLD].items,
			     .calls = turns->options->calls,
			     /* A function that is asked for may have been inlined. */
			     .no_lines = !turns->options->filter.symbols.count,
			     .interrupts = &turns->interrupts },
	};
	if (!explaining.options.capture.frequency)
		explaining.options.capture.frequency = FREQUENCY;
	TRY(recording_session_create(&explaining.options, fd, &explaining.session));

	struct round round = { "Recording", PAIRS_LEAST, PAIRS_MOST, clock_now_ns(), deadline_ns };
	for (size_t pair = 0; round_goes_on(turns, &round, pair, has_enough(&explaining)); pair++)
		for (unsigned int run = 0; run < SIDE_COUNT && !turns->ended; run++)
			TRY(record_run(&explaining));
	TRY(recording_session_finish(explaining.session));
	return read_costs(fd, &explaining, out);
}
