#include <math.h>

#include "analysis/compare/change.h"
#include "base/random.h"
#include "tests/unit.h"

#define PAIRS 30
#define TRIALS 1000

static double uniform(struct random *random)
{
	return (double)(random_next(random) >> 11) / 0x1p53;
}

/* A machine whose speed wanders by a quarter, with 3% of jitter, and a stall in one run of ten. */
static struct change noisy_trial(struct random *random, double growth)
{
	double values[SIDE_COUNT][PAIRS], phase = 6 * uniform(random);
	for (size_t run = 0; run < 2 * (size_t)PAIRS; run++) {
		enum side side = run % 4 == 1 || run % 4 == 2;
		double speed = 1 + 0.25 * sin(phase + (double)run / 10);
		double jitter = 1 + 0.1 * (uniform(random) - 0.5);
		double stall = uniform(random) < 0.1 ? 1 + uniform(random) : 1;
		values[side][run / 2] = 100 * speed * jitter * stall * (side ? 1 + growth : 1);
	}
	return change_of_pairs(&(struct series){ { values[0], values[1] }, { PAIRS, PAIRS } });
}

static unsigned int count_verdicts(double growth, enum verdict verdict)
{
	struct random random = { 1 };
	unsigned int count = 0;
	for (unsigned int trial = 0; trial < TRIALS; trial++)
		count += noisy_trial(&random, growth).verdict == verdict;
	return count;
}

TEST(noise_and_drift_are_seldom_called_a_change)
{
	assert_in_range(count_verdicts(0, VERDICT_NO_CHANGE), 980, TRIALS);
}

TEST(a_tenth_more_or_less_is_found_through_them)
{
	assert_in_range(count_verdicts(0.1, VERDICT_SLOWER), 900, TRIALS);
	assert_in_range(count_verdicts(-0.1, VERDICT_FASTER), 900, TRIALS);
}

TEST(intervals_hold_the_true_change)
{
	struct random random = { 2 };
	unsigned int held = 0;
	for (unsigned int trial = 0; trial < TRIALS; trial++) {
		struct change change = noisy_trial(&random, 0.1);
		struct relative_change relative = change_relative(&change);
		held += relative.low <= 0.1 && 0.1 <= relative.high;
	}
	assert_in_range(held, 975, TRIALS);
}

TEST(few_pairs_are_a_plain_t_test)
{
	/* Differences of 1 to 5: a mean of 3, an error of 0.7071, and t(4) at 99% is 4.604. */
	const double old[] = { 10, 20, 30, 40, 50 }, new[] = { 11, 22, 33, 44, 55 };
	struct change change = change_of_pairs(&(struct series){ { old, new }, { 5, 5 } });
	assert_float_equal(change_difference(&change), 3, 1e-9);
	assert_float_equal(change.margin, 3.2556, 1e-3);
	assert_int_equal(change.verdict, VERDICT_NO_CHANGE);
}

TEST(one_pair_or_none_decides_nothing)
{
	const double old[] = { 1 }, new[] = { 100 };
	for (size_t count = 0; count < 2; count++) {
		struct change change =
			change_of_pairs(&(struct series){ { old, new }, { count, count } });
		assert_int_equal(change.verdict, VERDICT_NO_CHANGE);
		assert_true(isinf(change.margin));
	}
}

TEST(agreeing_by_one_sample_or_by_a_trifle_is_no_change)
{
	const double old[] = { 1000, 1000, 1000, 1000 }, new[] = { 1005, 1005, 1005, 1005 };
	assert_int_equal(change_of_pairs(&(struct series){ { old, new }, { 4, 4 } }).verdict,
			 VERDICT_NO_CHANGE);
	const double none[] = { 0, 0, 0, 0 };
	assert_int_equal(change_of_pairs(&(struct series){ { none, old }, { 4, 4 }, 1000 }).verdict,
			 VERDICT_NO_CHANGE);
	assert_int_equal(change_of_pairs(&(struct series){ { none, old }, { 4, 4 }, 10 }).verdict,
			 VERDICT_SLOWER);
}

static enum verdict single_runs(double old, double new, double grain)
{
	return change_of_groups(&(struct series){ { &old, &new }, { 1, 1 }, grain }).verdict;
}

TEST(single_runs_need_a_large_change_and_enough_samples)
{
	assert_int_equal(single_runs(1000, 1100, 0), VERDICT_NO_CHANGE);
	assert_int_equal(single_runs(1000, 1300, 0), VERDICT_SLOWER);
	assert_int_equal(single_runs(1000, 500, 1), VERDICT_FASTER);
	assert_int_equal(single_runs(10, 5, 1), VERDICT_NO_CHANGE);
}

TEST(testing_many_takes_back_weak_verdicts)
{
	const double p_values[] = { 0.004, 0.0001, 0.5, 0.003, 0.009 };
	struct change changes[ARRAY_SIZE(p_values)], *list[ARRAY_SIZE(p_values)];
	for (size_t i = 0; i < ARRAY_SIZE(p_values); i++) {
		changes[i] = (struct change){ .p_value = p_values[i], .verdict = VERDICT_SLOWER };
		list[i] = &changes[i];
	}
	changes_correct(list, ARRAY_SIZE(list));
	for (size_t i = 0; i < ARRAY_SIZE(p_values); i++)
		assert_int_equal(changes[i].verdict, i == 1 ? VERDICT_SLOWER : VERDICT_NO_CHANGE);
}

RUN_TESTS(cmocka_unit_test(noise_and_drift_are_seldom_called_a_change),
	  cmocka_unit_test(a_tenth_more_or_less_is_found_through_them),
	  cmocka_unit_test(intervals_hold_the_true_change),
	  cmocka_unit_test(few_pairs_are_a_plain_t_test),
	  cmocka_unit_test(one_pair_or_none_decides_nothing),
	  cmocka_unit_test(agreeing_by_one_sample_or_by_a_trifle_is_no_change),
	  cmocka_unit_test(single_runs_need_a_large_change_and_enough_samples),
	  cmocka_unit_test(testing_many_takes_back_weak_verdicts))
