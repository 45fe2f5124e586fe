#include "analysis/compare/gate.h"

#include <math.h>

/* An interval that reaches further than this either way says next to nothing. */
#define MARGIN_MOST 0.5
/* Of the samples. More of them could hide a slowdown in the part that a filter selects. */
#define LOST_MOST 0.05
#define TRUNCATED_MOST 0.1

static const char *const side_names[SIDE_COUNT] = { "old", "new" };

static const char *why_incomplete(const struct profile *profile)
{
	if (profile->damage)
		return profile->damage;
	if (profile_was_changed(profile))
		return "it changed while it was being read";
	vector_for_each(note, &profile->notes) {
		const char *id = profile_string(profile, note->id);
		if (text_equal(id, "perf-data-incomplete") || text_equal(id, "incomplete-file"))
			return "part of it is cut off or damaged";
	}
	if (!(profile->recording.flags & RECORDING_FINISHED))
		return "it is cut off, or its recorder was killed or is still at work";
	return NULL;
}

struct error *gate_require_whole(const struct profile *profile, const char *name)
{
	const char *why = why_incomplete(profile);
	if (!why)
		return NULL;
	return error_advise(error_create("no verdict: %s is incomplete (%s)", name, why),
			    "record it again; hotwait report shows what is there");
}

void gate_object(struct comparison *comparison, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	if (!comparison->objection)
		comparison->objection = string_vformat(format, args);
	va_end(args);
}

static bool finds_anything(const struct profile *profile, const struct query_filter *filter)
{
	AUTO(query_release) struct query *query = NULL;
	if (error_discard(query_create(profile, filter, &query)))
		return false;
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, query);
	return query_reader_next(&reader);
}

/* One misspelt name among good ones would go unwatched. A name may be the old or the new one's. */
static char *find_missing_name(const struct query *const queries[SIDE_COUNT])
{
	struct query_filter filter = queries[SIDE_OLD]->filter;
	const struct {
		const char *option;
		struct text_list *names;
	} lists[] = {
		{ "symbol", &filter.symbols },
		{ "dso", &filter.dsos },
		{ "comm", &filter.comms },

#define LABEL(key, name, type, shared, help) { name, &filter.labels[LABEL_##key] },
#include "base/labels.def"
#undef LABEL
	};
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		const struct text_list all = *lists[i].names;
		vector_for_each(name, &all) {
			*lists[i].names = (struct text_list){ name, 1 };
			if (!finds_anything(queries[SIDE_OLD]->profile, &filter) &&
			    !finds_anything(queries[SIDE_NEW]->profile, &filter))
				return string_format("nothing matches --%s '%s'", lists[i].option,
						     *name);
		}
		*lists[i].names = all;
	}
	return NULL;
}

static char *find_empty_side(const struct run_costs *costs)
{
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		double sum = 0;
		for (unsigned int state = 0; state < STATE_COUNT; state++)
			vector_for_each(run, &costs->states[state][side])
				sum += *run;
		if (sum <= 0)
			return string_format("the %s side has no sample of what is compared",
					     side_names[side]);
	}
	return NULL;
}

static double truncated_share(const struct query *query)
{
	AUTO(vector_deinit) struct group_list groups = { 0 };
	query_gather(query, (struct grouping){ .any_code = true }, &groups);
	uint64_t running = 0, truncated = 0;
	vector_for_each(group, &groups) {
		if (group->state != STATE_RUNNING)
			continue;
		running += group->samples;
		if (stack_end_is_truncated(query->profile->stacks.items[group->stack].end))
			truncated += group->samples;
	}
	return (double)truncated / (double)MAX(running, 1);
}

static void check_coverage(struct comparison *comparison, const struct query *query, enum side side)
{
	const struct profile *profile = query->profile;
	uint64_t lost = profile->recording.lost_samples;
	if ((double)lost > LOST_MOST * (double)profile->sample_count)
		gate_object(comparison, "the %s side lost %s samples; lower the rate (-F)",
			    side_names[side], format_count(lost).text);
	if (!query->filter.with_callees)
		return;
	if (!(profile->recording.flags & RECORDING_STACKS))
		gate_object(comparison,
			    "the %s side has no stacks, so what a function calls is unknown",
			    side_names[side]);
	double truncated = truncated_share(query);
	if (truncated > TRUNCATED_MOST)
		gate_object(
			comparison,
			"%.0f%% of the %s side's stacks are truncated, so what a function calls is unknown",
			100 * truncated, side_names[side]);
}

void gate_check_selection(struct comparison *comparison,
			  const struct query *const queries[SIDE_COUNT])
{
	char *miss = find_missing_name(queries) ?: find_empty_side(&comparison->costs);
	if (miss)
		comparison_withdraw(comparison, miss);
	for (unsigned int side = 0; side < SIDE_COUNT; side++)
		check_coverage(comparison, queries[side], side);
}

static bool is_scant(const struct measure *measure)
{
	return measure->samples > 0 && measure->samples < SAMPLES_LEAST;
}

/* A slowdown past the limit is within the interval, and only chance stands between us and it. */
static bool may_hide_slowdown(const struct change *change, double limit)
{
	struct relative_change relative = change_relative(change);
	if (!(relative.high > limit))
		return isnan(relative.change) && change->value[SIDE_NEW] > 0;
	return relative.high - relative.change > MARGIN_MOST ||
	       relative.change > fmax(limit, change_drift_allowance(1, 1));
}

static double mean_of(const struct number_list *runs)
{
	double sum = 0;
	vector_for_each(run, runs)
		sum += *run;
	return sum / (double)MAX(runs->count, 1);
}

/* Without privileges, the time of a function's system calls has no stack to say whose it is. */
static void check_stackless(struct comparison *comparison, double limit)
{
	const struct number_list *stackless = comparison->costs.stackless;
	double growth = mean_of(&stackless[SIDE_NEW]) - mean_of(&stackless[SIDE_OLD]);
	if (growth <= 0)
		return;
	struct change worst = comparison_with_stackless(comparison);
	if ((worst.verdict == VERDICT_SLOWER || change_relative(&worst).change > MARGIN_MOST) &&
	    change_difference(&worst) > limit * comparison_outcome(comparison)->value[SIDE_OLD])
		gate_object(
			comparison,
			"time without a stack ([kernel], [unsampled]) grew by %s, which may belong "
			"to what is selected; record as root, or judge the whole command",
			format_duration((uint64_t)growth).text);
}

enum gate_result gate_decide(struct comparison *comparison, double limit)
{
	const struct measure *measure = &comparison->measures.items[0];
	const struct change *change = &measure->change;
	if (comparison->no_verdict)
		return GATE_UNDECIDED;
	if (!is_scant(measure) && change->verdict == VERDICT_SLOWER &&
	    change_difference(change) > limit * change->value[SIDE_OLD])
		return GATE_EXCEEDED;

	check_stackless(comparison, limit);
	const char *remedy = comparison->paired ? "make more runs (--runs, --duration)" :
						  "record for longer, or with --repeat";
	if (is_scant(measure))
		gate_object(comparison, "too few samples to judge %s (%.0f); %s", measure->label,
			    measure->samples, remedy);
	if (may_hide_slowdown(change, limit))
		gate_object(comparison,
			    "too few samples or runs to tell whether %s is within the limit; %s",
			    measure->label, remedy);
	if (!comparison->objection)
		return GATE_PASSED;
	comparison_withdraw(comparison, TAKE(comparison->objection));
	return GATE_UNDECIDED;
}
