#include "analysis/compare/comparison.h"
#include "base/random.h"
#include "tests/unit.h"

#define FUNCTIONS 3
#define PAIRS 30
#define TRIALS 500

/* Within this share either way of 1. */
static double wobble(struct random *random, double share)
{
	return 1 + share * ((double)random_below(random, 2001) / 1000 - 1);
}

/*
 * Counts the trials in which each of three equal functions is called changed, on a machine whose
 * speed jumps by up to a sixth between any two runs.
 */
static void run_trials(const double growth[FUNCTIONS], unsigned int changed[FUNCTIONS])
{
	static const char *const names[FUNCTIONS] = { "first", "second", "third" };
	struct random random = { 1 };
	for (unsigned int trial = 0; trial < TRIALS; trial++) {
		AUTO(comparison_deinit) struct comparison comparison = { .paired = true };
		struct run_costs *costs = &comparison.costs;
		for (size_t i = 0; i < FUNCTIONS; i++)
			vector_push(&costs->functions, { names[i], .all = { 1, 1 } });
		for (unsigned int run = 0; run < SIDE_COUNT * PAIRS; run++) {
			enum side side = run % SIDE_COUNT;
			double speed = wobble(&random, 1.0 / 6);
			costs->runs[side]++;
			for (size_t i = 0; i < FUNCTIONS; i++)
				vector_push(&costs->functions.items[i].self[side],
					    1000 * speed * wobble(&random, 0.03) *
						    (1 + side * growth[i]));
		}
		comparison_finish(&comparison);
		vector_for_each(row, &comparison.rows)
			changed[row->function - costs->functions.items] += !!row->change.verdict;
	}
}

TEST(nothing_changed_and_next_to_nothing_is_called_so)
{
	unsigned int changed[FUNCTIONS] = { 0 };
	run_trials((double[]){ 0, 0, 0 }, changed);
	assert_in_range(changed[0] + changed[1] + changed[2], 0, TRIALS / 40);
}

TEST(a_tenth_more_in_one_is_found_there_and_the_others_do_not_seem_to_improve)
{
	unsigned int changed[FUNCTIONS] = { 0 };
	run_trials((double[]){ 0, 0.1, 0 }, changed);
	assert_in_range(changed[1], TRIALS * 9 / 10, TRIALS);
	assert_in_range(changed[0] + changed[2], 0, TRIALS / 20);
}

TEST(when_most_grew_the_one_that_did_not_is_not_blamed)
{
	unsigned int changed[FUNCTIONS] = { 0 };
	run_trials((double[]){ 0.3, 0.3, 0 }, changed);
	assert_in_range(MIN(changed[0], changed[1]), TRIALS * 9 / 10, TRIALS);
	assert_in_range(changed[2], 0, TRIALS / 20);
}

RUN_TESTS(
	cmocka_unit_test(nothing_changed_and_next_to_nothing_is_called_so),
	cmocka_unit_test(a_tenth_more_in_one_is_found_there_and_the_others_do_not_seem_to_improve),
	cmocka_unit_test(when_most_grew_the_one_that_did_not_is_not_blamed))
