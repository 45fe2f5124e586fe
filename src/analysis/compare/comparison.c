#include "analysis/compare/comparison.h"

#include <math.h>

#include "analysis/compare/speed_correction.h"

/* A function whose cost, or change, is less than this share of the whole explains nothing. */
#define SMALLEST_PART 0.005

void comparison_deinit(struct comparison *comparison)
{
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		free(comparison->titles[side]);
		free(comparison->graph_titles[side]);
	}
	vector_for_each(measure, &comparison->measures) {
		free(measure->id);
		free(measure->label);
		free(measure->absence);
	}
	vector_deinit(&comparison->measures);
	run_costs_deinit(&comparison->costs);
	vector_deinit(&comparison->rows);
	text_list_deinit(&comparison->notes);
	free(comparison->no_verdict);
	free(comparison->objection);
}

struct series series_of(const struct number_list lists[SIDE_COUNT], double grain)
{
	return (struct series){ { lists[SIDE_OLD].items, lists[SIDE_NEW].items },
				{ lists[SIDE_OLD].count, lists[SIDE_NEW].count },
				grain };
}

static struct change change_of(const struct comparison *comparison, const struct series *series)
{
	return comparison->paired ? change_of_pairs(series) : change_of_groups(series);
}

struct measure *comparison_add_measure(struct comparison *comparison, const char *id,
				       const char *label, enum measure_unit unit,
				       const struct series *series)
{
	return vector_push(&comparison->measures, { string_copy(id), string_copy(label), unit,
						    change_of(comparison, series) });
}

void comparison_add_states(struct comparison *comparison, unsigned int states, const char *id,
			   const char *label)
{
	const struct run_costs *costs = &comparison->costs;
	struct number_list sums[SIDE_COUNT] = { 0 };
	struct sampled all = { 0 };
	double totals[SIDE_COUNT] = { 0 };
	for (unsigned int state = 0; state < STATE_COUNT; state++) {
		if (!(states & 1U << state))
			continue;
		all.sum += costs->state_totals[state].sum;
		all.variance += costs->state_totals[state].variance;
		for (unsigned int side = 0; side < SIDE_COUNT; side++) {
			vector_resize(&sums[side], costs->runs[side]);
			for (size_t run = 0; run < costs->runs[side]; run++) {
				sums[side].items[run] += costs->states[state][side].items[run];
				totals[side] += costs->states[state][side].items[run];
			}
		}
	}
	struct series series = series_of(sums, sampled_grain(all));
	static const enum measure_unit units[UNIT_KINDS] = {
		[UNIT_NS] = MEASURE_NS, [UNIT_COUNT] = MEASURE_COUNT, [UNIT_BYTES] = MEASURE_BYTES
	};
	struct measure *measure =
		comparison_add_measure(comparison, id, label, units[costs->unit], &series);
	if (series.grain > 0)
		measure->samples = fmax(totals[SIDE_OLD], totals[SIDE_NEW]) / series.grain;
	vector_deinit(&sums[SIDE_OLD]);
	vector_deinit(&sums[SIDE_NEW]);
}

struct change comparison_with_stackless(const struct comparison *comparison)
{
	const struct run_costs *costs = &comparison->costs;
	struct number_list sums[SIDE_COUNT] = { 0 };
	for (unsigned int side = 0; side < SIDE_COUNT; side++)
		for (size_t run = 0; run < costs->runs[side]; run++)
			vector_push(&sums[side], costs->states[STATE_RUNNING][side].items[run] +
							 costs->stackless[side].items[run]);
	struct series series = series_of(sums, sampled_grain(costs->state_totals[STATE_RUNNING]));
	struct change change = change_of(comparison, &series);
	vector_deinit(&sums[SIDE_OLD]);
	vector_deinit(&sums[SIDE_NEW]);
	return change;
}

static double slowdown(const struct change *change)
{
	return change->verdict == VERDICT_SLOWER ?
		       change_difference(change) / fmax(change->value[SIDE_OLD], 1) :
		       0;
}

void comparison_add_elapsed(struct comparison *comparison)
{
	if (comparison->costs.state_totals[STATE_BLOCKED].sum <= 0)
		return;
	comparison_add_states(comparison, 1U << STATE_RUNNING | 1U << STATE_BLOCKED, "elapsed",
			      "running or blocked");
	struct measure *elapsed = vector_last(&comparison->measures), *cpu = elapsed - 1;
	bool only_waits = cpu->samples < SAMPLES_LEAST &&
			  comparison->costs.state_totals[STATE_BLOCKED].sum >
				  comparison->costs.state_totals[STATE_RUNNING].sum;
	if (only_waits || slowdown(&elapsed->change) > slowdown(&cpu->change)) {
		struct measure first = *elapsed;
		*elapsed = *cpu;
		*cpu = first;
	}
}

static int compare_rows(const void *left, const void *right)
{
	const struct comparison_row *a = left, *b = right;
	int order = COMPARE(b->change.verdict != VERDICT_NO_CHANGE,
			    a->change.verdict != VERDICT_NO_CHANGE);
	if (!order)
		order = COMPARE(fabs(change_difference(&b->change)),
				fabs(change_difference(&a->change)));
	return order ? order : strcmp(a->function->name, b->function->name);
}

/* Idle threads can be blocked for far longer than any runs, so the whole is of running time. */
static double smallest_part(const struct run_costs *costs)
{
	size_t runs = MAX(costs->runs[SIDE_OLD] + costs->runs[SIDE_NEW], 1);
	return SMALLEST_PART * costs->state_totals[STATE_RUNNING].sum / (double)runs;
}

static void make_rows(struct comparison *comparison)
{
	vector_for_each(function, &comparison->costs.functions) {
		struct series series = series_of(function->self, sampled_grain(function->all));
		if (function->all.sum > 0)
			vector_push(&comparison->rows,
				    { function, change_of(comparison, &series) });
	}

	/*
	 * The many small functions are not tested, so that they do not blunt the test of the rest.
	 */
	double least = smallest_part(&comparison->costs);
	AUTO(vector_deinit) VECTOR(struct comparison_row *) tested = { 0 };
	AUTO(vector_deinit) VECTOR(struct change *) changes = { 0 };
	vector_for_each(row, &comparison->rows) {
		struct change *change = &row->change;
		if (change->value[SIDE_OLD] + change->value[SIDE_NEW] >= 2 * least) {
			vector_push(&tested, row);
			vector_push(&changes, change);
		} else {
			change->verdict = VERDICT_NO_CHANGE;
		}
		if (fabs(change_difference(change)) < least)
			change->verdict = VERDICT_NO_CHANGE;
	}
	changes_correct(changes.items, changes.count);
	if (comparison->paired)
		rows_correct_for_speed(tested.items, tested.count, least);
	vector_sort(&comparison->rows, compare_rows);
}

void comparison_withdraw(struct comparison *comparison, char *reason)
{
	if (reason != comparison->no_verdict)
		free(comparison->no_verdict);
	comparison->no_verdict = reason;
	vector_for_each(measure, &comparison->measures)
		measure->change.verdict = VERDICT_NO_CHANGE;
	vector_for_each(row, &comparison->rows)
		row->change.verdict = VERDICT_NO_CHANGE;
}

void comparison_finish(struct comparison *comparison)
{
	make_rows(comparison);
	AUTO(vector_deinit) VECTOR(struct change *) lesser = { 0 };
	for (size_t i = 1; i < comparison->measures.count; i++)
		if (!comparison->measures.items[i].absence)
			vector_push(&lesser, &comparison->measures.items[i].change);
	changes_correct(lesser.items, lesser.count);
	if (comparison->no_verdict)
		comparison_withdraw(comparison, comparison->no_verdict);
}
