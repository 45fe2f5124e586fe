#include "analysis/comparison.h"

#include <math.h>

#include "analysis/steadying.h"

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

	/* The many small functions are not tested, so that they do not blunt the test of the rest.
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
		rows_steady(tested.items, tested.count, least);
	vector_sort(&comparison->rows, compare_rows);
}

void comparison_finish(struct comparison *comparison)
{
	make_rows(comparison);
	AUTO(vector_deinit) VECTOR(struct change *) lesser = { 0 };
	for (size_t i = 1; i < comparison->measures.count; i++)
		if (!comparison->measures.items[i].absence)
			vector_push(&lesser, &comparison->measures.items[i].change);
	changes_correct(lesser.items, lesser.count);
}
