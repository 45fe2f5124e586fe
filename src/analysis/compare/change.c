#include "analysis/compare/change.h"

#include <math.h>

#include "base/statistics.h"
#include "base/vector.h"

/* From each end. A fifth loses little to normal noise, and withstands the heaviest tails. */
#define TRIMMED_SHARE 0.2
#define PAIRS_FOR_TRIMMING 8
/* Below this many grains, the outliers are the signal: a function that one run in ten samples. */
#define GRAINS_FOR_TRIMMING 5
/*
 * The standard deviation of a recording's speed that we assume: one run, and the mean of several.
 */
#define SINGLE_RUN_DRIFT 0.04
#define REPEATED_RUN_DRIFT 0.02

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { "no-change", "slower", "faster" };
	return names[verdict];
}

/* `error` is the standard error of the difference. */
static struct change judge(double old, double new, double error, double freedom)
{
	struct change change = { { old, new }, INFINITY, 1 };
	double difference = new - old;
	if (freedom < 1)
		return change;
	change.margin = error * student_critical(FALSE_ALARM_RATE, freedom);
	change.p_value = error > 0 ? student_p_value(difference / error, freedom) : !difference;
	if (change.p_value < FALSE_ALARM_RATE && fabs(difference) >= SMALLEST_CHANGE * old)
		change.verdict = difference > 0 ? VERDICT_SLOWER : VERDICT_FASTER;
	return change;
}

struct pair {
	double old, difference;
};

static int compare_pairs(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;
	return COMPARE(a->difference, b->difference);
}

/* The trimmed t-test of Tukey and McLaughlin, on the differences. */
struct change change_of_pairs(const struct series *series)
{
	size_t count = MIN(series->count[SIDE_OLD], series->count[SIDE_NEW]);
	AUTO(vector_deinit) VECTOR(struct pair) pairs = { 0 };
	struct moments level = { 0 };
	for (size_t i = 0; i < count; i++) {
		double old = series->values[SIDE_OLD][i], new = series->values[SIDE_NEW][i];
		vector_push(&pairs, { old, new - old });
		moments_add(&level, MAX(old, new));
	}
	vector_sort(&pairs, compare_pairs);
	bool trims =
		count >= PAIRS_FOR_TRIMMING && level.mean >= GRAINS_FOR_TRIMMING * series->grain;
	size_t cut = trims ? (size_t)(TRIMMED_SHARE * (double)count) : 0;

	struct moments old = { 0 }, kept = { 0 }, winsorized = { 0 };
	for (size_t i = 0; i < count; i++) {
		size_t nearest_kept = MIN(MAX(i, cut), count - 1 - cut);
		moments_add(&winsorized, pairs.items[nearest_kept].difference);
		if (i == nearest_kept) {
			moments_add(&old, pairs.items[i].old);
			moments_add(&kept, pairs.items[i].difference);
		}
	}
	/* Values that are rounded to a grain can all agree by chance. */
	double variance = MAX(moments_variance(&winsorized), series->grain * series->grain / 3);
	double error = sqrt(variance * (double)count) / (double)MAX(kept.count, 1);
	return judge(old.mean, MAX(old.mean + kept.mean, 0), error, (double)kept.count - 1);
}

static double drift_of(size_t runs)
{
	return runs < RUNS_FOR_SPREAD ? SINGLE_RUN_DRIFT : REPEATED_RUN_DRIFT;
}

double change_drift_allowance(size_t old_runs, size_t new_runs)
{
	return hypot(drift_of(old_runs), drift_of(new_runs)) *
	       student_critical(FALSE_ALARM_RATE, INFINITY);
}

/* Welch's test, in which what is assumed rather than measured has unlimited freedom. */
struct change change_of_groups(const struct series *series)
{
	double mean[SIDE_COUNT], variance = 0, uncertainty = 0;
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		struct moments moments = { 0 };
		for (size_t i = 0; i < series->count[side]; i++)
			moments_add(&moments, series->values[side][i]);
		double runs = (double)MAX(moments.count, 1);
		mean[side] = moments.mean;
		variance += pow(drift_of(moments.count) * moments.mean, 2);

		/*
		 * A count of n samples varies by the root of n, and even none might have been one.
		 */
		double sampling = series->grain * (moments.mean + series->grain / runs) / runs;
		double measured = moments_variance(&moments) / runs;
		if (moments.count < RUNS_FOR_SPREAD || sampling >= measured) {
			variance += MAX(sampling, measured);
		} else {
			variance += measured;
			uncertainty += measured * measured / (runs - 1);
		}
	}
	double freedom = uncertainty > 0 ? variance * variance / uncertainty : INFINITY;
	return judge(mean[SIDE_OLD], mean[SIDE_NEW], sqrt(variance), freedom);
}

static int compare_p_values(const void *left, const void *right)
{
	const struct change *const *a = left, *const *b = right;
	return COMPARE((*a)->p_value, (*b)->p_value);
}

void changes_correct(struct change **changes, size_t count)
{
	if (count)
		qsort(changes, count, sizeof(*changes), compare_p_values);
	size_t held = 0;
	while (held < count && changes[held]->p_value < FALSE_ALARM_RATE / (double)(count - held))
		held++;
	for (size_t i = held; i < count; i++)
		changes[i]->verdict = VERDICT_NO_CHANGE;
}

struct relative_change change_relative(const struct change *change)
{
	double old = change->value[SIDE_OLD] > 0 ? change->value[SIDE_OLD] : NAN;
	double share = change_difference(change) / old, margin = change->margin / old;
	return (struct relative_change){ share, share - margin < -1 ? -1 : share - margin,
					 share + margin };
}
