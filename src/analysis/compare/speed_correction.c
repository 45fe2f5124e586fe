#include "analysis/compare/speed_correction.h"

#include <math.h>

/* How clearly the plain times must lean: a chance of 5% each way. */
#define LEANING_P_VALUE 0.1
/* Rows that stand out within this much of each other do so equally. */
#define AS_CLEAR 0.8
/* Other functions that cost less than this share of one are no yardstick for it. */
#define LEAST_YARDSTICK 0.25

/* Waits do not follow the speed of the CPU, and fillers are not samples of anything. */
static bool is_in_yardstick(const struct comparison_row *row)
{
	const struct matched_function *function = row->function;
	return !row->change.verdict && function->all.variance > 0 &&
	       function->waiting < 0.1 * function->all.sum;
}

/* The function's change if each new run had been on a machine as fast as in its old one. */
static struct change corrected_change(const struct matched_function *function,
				      const struct number_list yardstick[SIDE_COUNT])
{
	const double *old = function->self[SIDE_OLD].items, *new = function->self[SIDE_NEW].items;
	size_t pairs = yardstick[SIDE_OLD].count;
	AUTO(mem_free) double *corrected = mem_alloc(pairs, sizeof(*corrected));
	for (size_t i = 0; i < pairs; i++) {
		double others_old = yardstick[SIDE_OLD].items[i] - old[i];
		double others_new = yardstick[SIDE_NEW].items[i] - new[i];
		if (fmin(others_old, others_new) <= LEAST_YARDSTICK * old[i])
			return (struct change){ .p_value = 1 };
		/* As a share of their mean, so that noise in the yardstick favours neither side. */
		double mean = (others_old + others_new) / 2;
		corrected[i] = old[i] + (new[i] * others_old - old[i] * others_new) / mean;
	}
	return change_of_pairs(&(struct series){
		{ old, corrected }, { pairs, pairs }, sampled_grain(function->all) });
}

static void sum_yardstick(struct comparison_row *const *rows, size_t count,
			  struct number_list yardstick[SIDE_COUNT])
{
	const struct number_list *self = rows[0]->function->self;
	size_t pairs = MIN(self[SIDE_OLD].count, self[SIDE_NEW].count);
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		vector_resize(&yardstick[side], pairs);
		for (size_t row = 0; row < count; row++)
			for (size_t i = 0; i < pairs && is_in_yardstick(rows[row]); i++)
				yardstick[side].items[i] +=
					rows[row]->function->self[side].items[i];
	}
}

static double clarity(const struct change *change)
{
	return change->verdict ? fabs(change_difference(change)) / change->margin : 0;
}

/*
 * Settles the row that stands out most against the others, if its plain times agree. Two functions
 * stand out equally against each other; then it is the one whose plain times lean more.
 */
static bool settle_one(struct comparison_row *const *rows, size_t count, double least_difference)
{
	struct number_list yardstick[SIDE_COUNT] = { 0 };
	sum_yardstick(rows, count, yardstick);
	AUTO(mem_free) struct change *corrected = mem_alloc(count, sizeof(*corrected));
	double clearest = 0;
	for (size_t i = 0; i < count; i++) {
		if (is_in_yardstick(rows[i]))
			corrected[i] = corrected_change(rows[i]->function, yardstick);
		if (corrected[i].p_value >= FALSE_ALARM_RATE / (double)count ||
		    fabs(change_difference(&corrected[i])) < least_difference)
			corrected[i].verdict = VERDICT_NO_CHANGE;
		clearest = fmax(clearest, clarity(&corrected[i]));
	}
	vector_deinit(&yardstick[SIDE_OLD]);
	vector_deinit(&yardstick[SIDE_NEW]);

	size_t best = count;
	double best_p_value = LEANING_P_VALUE;
	for (size_t i = 0; i < count; i++) {
		const struct change *plain = &rows[i]->change;
		if (corrected[i].verdict && clarity(&corrected[i]) >= AS_CLEAR * clearest &&
		    change_difference(&corrected[i]) * change_difference(plain) > 0 &&
		    plain->p_value < best_p_value) {
			best = i;
			best_p_value = plain->p_value;
		}
	}
	if (best < count)
		rows[best]->change = corrected[best];
	return best < count;
}

void rows_correct_for_speed(struct comparison_row *const *rows, size_t count,
			    double least_difference)
{
	while (count && settle_one(rows, count, least_difference))
		;
}
