#include "base/statistics.h"

#include <math.h>

#include "base/memory.h"

#define NORMAL_CRITICAL 1.959964 /* at CONFIDENCE */

void moments_add(struct moments *moments, double value)
{
	double distance = value - moments->mean;
	moments->mean += distance / (double)++moments->count;
	moments->squares += distance * (value - moments->mean);
}

double moments_variance(const struct moments *moments)
{
	return moments->count > 1 ? moments->squares / (double)(moments->count - 1) : 0;
}

double moments_error(const struct moments *moments)
{
	return moments->count > 1 ? sqrt(moments_variance(moments) / (double)moments->count) : 0;
}

/* The regularised incomplete beta function, by the continued fraction of DLMF 8.17.22. */
static double incomplete_beta(double x, double a, double b)
{
	if (x <= 0)
		return 0;
	if (x > (a + 1) / (a + b + 2))
		return 1 - incomplete_beta(1 - x, b, a);

	double tail = 0;
	for (int m = 200; m >= 0; m--) {
		double even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2));
		double odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1));
		tail = odd / (1 + even / (1 + tail));
	}
	int sign;
	double log_beta = lgamma_r(a, &sign) + lgamma_r(b, &sign) - lgamma_r(a + b, &sign);
	return exp(a * log(x) + b * log1p(-x) - log_beta) / (a * (1 + tail));
}

double student_p_value(double t, double freedom)
{
	if (freedom > 1e5)
		return erfc(fabs(t) / M_SQRT2);
	return incomplete_beta(freedom / (freedom + t * t), freedom / 2, 0.5);
}

double student_critical(double p_value, double freedom)
{
	double low = 0, high = 1;
	while (high < 1e12 && student_p_value(high, freedom) > p_value)
		high *= 2;
	for (int step = 0; step < 40; step++) {
		double middle = (low + high) / 2;
		if (student_p_value(middle, freedom) > p_value)
			low = middle;
		else
			high = middle;
	}
	return high;
}

double share_margin(double share, uint64_t samples)
{
	if (!samples)
		return 1;
	double n = (double)samples, z = NORMAL_CRITICAL;
	return z * sqrt(fmax(share * (1 - share), 0) / n + z * z / (4 * n * n)) / (1 + z * z / n);
}

/*
 * Kish's effective number of samples gives the error of chance. Beyond that, the time for which a
 * biased sample stands, or none, may all belong to one function, or none of it.
 */
double sampled_share_margin(double share, uint64_t samples, const struct sample_quality *quality)
{
	if (quality->squares <= 0)
		return share_margin(share, samples);
	uint64_t effective = whole_part(quality->weight * quality->weight / quality->squares + 0.5);
	double bias = fmax(quality->biased, quality->unsampled) / quality->all;
	return fmin(share_margin(share, MIN(samples, effective)) + bias, fmax(share, 1 - share));
}
