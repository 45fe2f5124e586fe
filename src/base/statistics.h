/* Means, intervals and tests. Intervals are two-sided, at 95% unless they say otherwise. */
#ifndef BASE_STATISTICS_H
#define BASE_STATISTICS_H

#include <stddef.h>
#include <stdint.h>

#define CONFIDENCE 0.95

/* Rounds down, to what fits: a cast is undefined for the sums that a damaged file can give. */
static inline uint64_t whole_part(double value)
{
	return value >= 0x1p64 ? UINT64_MAX : value > 0 ? (uint64_t)value : 0;
}

/* A running mean and spread (Welford's method). A zeroed one is empty. */
struct moments {
	uint64_t count;
	double mean;
	double squares; /* of the distances from the mean, summed */
};

void moments_add(struct moments *moments, double value);
/* Of one value; 0 for fewer than two. */
double moments_variance(const struct moments *moments);
/* The standard error of the mean; 0 for fewer than two values. */
double moments_error(const struct moments *moments);

/* The chance of a value at least this far from 0. `freedom` may be INFINITY, for the normal law. */
double student_p_value(double t, double freedom);
/* The distance from 0 that is exceeded with this chance: the inverse of student_p_value(). */
double student_critical(double p_value, double freedom);

/* Half the width of the interval of a share that was measured with `samples` (Wilson's). */
double share_margin(double share, uint64_t samples);

/* What widens the interval of a share beyond what the number of samples gives. */
struct sample_quality {
	double weight, squares; /* of the samples: unequal ones count as fewer */
	double biased; /* the weight of those that did not fall at random */
	double unsampled, all; /* of the time that no sample saw, and of everything */
};

/* As share_margin(), but allowing for those. */
double sampled_share_margin(double share, uint64_t samples, const struct sample_quality *quality);

/* Sorts `values`. NAN if there are none. */
double median_of(double *values, size_t count);

#endif
