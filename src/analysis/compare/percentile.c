#include "analysis/compare/percentile.h"

#include <math.h>

#include "analysis/calls/distribution.h"
#include "analysis/calls/source.h"
#include "analysis/compare/gate.h"

/* Calls beyond the percentile, on each side, for it to mean anything. */
#define TAIL_LEAST 5
/* Untimed calls, for each one beyond the percentile. */
#define UNTIMED_MOST 0.2

bool percentile_parse(const char *text, struct percentile *out)
{
	char *end = NULL;
	double percent = text[0] == 'p' ? strtod(text + 1, &end) : 0;
	if (!(percent > 0 && percent < 100) || *end)
		return false;
	*out = (struct percentile){ text, percent / 100 };
	return true;
}

struct tally {
	struct side_runs runs;
	enum side side;
	struct call_source source;
	VECTOR(struct distribution) by_run;
	const struct call_set *set, *other_set;
	double untimed;
};

static void tally_deinit(struct tally *tally)
{
	vector_for_each(run, &tally->by_run)
		distribution_deinit(run);
	vector_deinit(&tally->by_run);
	call_source_deinit(&tally->source);
}

static void add_call(void *context, const struct timed_call *call)
{
	struct tally *tally = context;
	uint32_t run = tally->runs.query->profile->threads.items[call->thread].run;
	if (run >= tally->runs.count ||
	    (tally->runs.sides && tally->runs.sides[run] != tally->side))
		return;
	const struct call_set *set = &tally->source.sets.items[call->set];
	tally->set = tally->set ?: set;
	if (set != tally->set)
		tally->other_set = set;
	else if (call->is_untimed)
		tally->untimed += call->count;
	else
		distribution_add(&tally->by_run.items[run], call->duration_ns, call->count);
}

/* The rank of a percentile is binomial, and the durations around that rank give its error. */
static double standard_error(const struct distribution *durations, double share, double count)
{
	double reach = student_critical(FALSE_ALARM_RATE, INFINITY);
	double spread = reach * sqrt(share * (1 - share) / count);
	return (double)(distribution_percentile(durations, share + spread) -
			distribution_percentile(durations, share - spread)) /
	       (2 * reach);
}

/* Appends each run's percentile, and raises `grain` to what gives the error of one. */
static struct error *measure_side(struct comparison *comparison, struct tally *tally,
				  struct percentile percentile, struct number_list *values,
				  double *grain)
{
	const struct query *query = tally->runs.query;
	const char *side_name = tally->side == SIDE_OLD ? "old" : "new";
	TRY(call_source_init(&tally->source, query->profile, &query->filter, CALLS_BEST));
	vector_resize(&tally->by_run, tally->runs.count);
	call_source_visit(&tally->source, add_call, tally);
	if (tally->other_set)
		return error_advise(error_create("--by %s: the %s side has calls of both %s and %s",
						 percentile.name, side_name, tally->set->name,
						 tally->other_set->name),
				    "choose with --call NAME");
	double all = 0, longest_ns = 0;
	struct moments grains = { 0 };
	vector_for_each(run, &tally->by_run) {
		if (!run->observed)
			continue;
		double count =
			tally->set->kind == TIMED_STRETCH ? (double)run->observed : run->count;
		double ns = (double)distribution_percentile(run, percentile.share);
		vector_push(values, ns);
		moments_add(&grains,
			    pow(standard_error(run, percentile.share, count), 2) / MAX(ns, 1));
		all += count;
		longest_ns = MAX(longest_ns, ns);
	}
	if (!values->count)
		return error_advise(error_create("--by %s: the %s side has no timed calls",
						 percentile.name, side_name),
				    "name a function with --calls, when recording");
	*grain = MAX(*grain, grains.mean);
	double tail = all * MIN(percentile.share, 1 - percentile.share);
	if (tail < TAIL_LEAST)
		comparison_withdraw(comparison,
				    string_format("the %s side's %.0f calls are too few for %s",
						  side_name, all, percentile.name));
	else if (longest_ns < (double)tally->set->resolution_ns)
		comparison_withdraw(
			comparison,
			string_format("the %s side's %s is shorter than the probes can resolve",
				      side_name, percentile.name));
	if (tally->set->caveat || tally->untimed > UNTIMED_MOST * tail)
		gate_object(comparison,
			    "the %s side has calls that were not timed; see hotwait calls",
			    side_name);
	return NULL;
}

static void lists_deinit(struct number_list (*lists)[SIDE_COUNT])
{
	for (unsigned int side = 0; side < SIDE_COUNT; side++)
		vector_deinit(&(*lists)[side]);
}

struct error *comparison_add_percentile(struct comparison *comparison, struct percentile percentile,
					const struct side_runs runs[SIDE_COUNT])
{
	AUTO(lists_deinit) struct number_list values[SIDE_COUNT] = { 0 };
	AUTO(mem_free) char *old_name = NULL;
	enum timed_kind old_kind = TIMED_STRETCH;
	double grain = 0;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		AUTO(tally_deinit) struct tally tally = { runs[side], side };
		TRY(measure_side(comparison, &tally, percentile, &values[side], &grain));
		const struct call_set *set = tally.set;
		if (side == SIDE_OLD) {
			old_name = string_copy(set->name);
			old_kind = set->kind;
		}
		/* A loop has its thread's name, and a new build may have another. */
		if (set->kind != old_kind ||
		    (old_kind != TIMED_STRETCH && !text_equal(set->name, old_name)))
			return error_advise(
				error_create(
					"--by %s: the old side has calls of %s, and the new side of %s",
					percentile.name, old_name, set->name),
				"time the same on both sides, or choose with --call NAME");
	}
	AUTO(mem_free) char *label = string_format("%s of %s", percentile.name, old_name);
	/* Runs in pairs show their own spread. */
	struct series series = series_of(values, comparison->paired ? 0 : grain);
	struct measure measure =
		*comparison_add_measure(comparison, percentile.name, label, MEASURE_NS, &series);
	struct measure *first = comparison->measures.items;
	memmove(first + 1, first, (comparison->measures.count - 1) * sizeof(*first));
	*first = measure;
	return NULL;
}
