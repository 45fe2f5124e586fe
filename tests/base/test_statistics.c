#include <math.h>

#include "base/statistics.h"
#include "tests/unit.h"

TEST(critical_values_match_the_printed_tables)
{
	assert_float_equal(student_critical(0.05, 1), 12.706, 0.001);
	assert_float_equal(student_critical(0.05, 9), 2.262, 0.001);
	assert_float_equal(student_critical(0.01, 30), 2.750, 0.001);
	assert_float_equal(student_critical(0.05, 1000), 1.962, 0.001);
	assert_float_equal(student_critical(0.05, INFINITY), 1.960, 0.001);
	assert_float_equal(student_p_value(0, 5), 1, 1e-6);
}

TEST(moments_and_median_of_a_known_series)
{
	double values[] = { 9, 4, 4, 4, 5, 5, 7, 2 };
	struct moments moments = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		moments_add(&moments, values[i]);
	assert_float_equal(moments.mean, 5, 1e-6);
	assert_float_equal(moments_variance(&moments), (32.0 / 7), 1e-6);
	assert_float_equal(median_of(values, ARRAY_SIZE(values)), 4.5, 1e-6);
	assert_float_equal(share_margin(0.5, 1000), 0.031, 0.001);
}

RUN_TESTS(cmocka_unit_test(critical_values_match_the_printed_tables),
	  cmocka_unit_test(moments_and_median_of_a_known_series))
