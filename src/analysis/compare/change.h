/* Whether a quantity differs between two sets of runs, and by how much. */
#ifndef ANALYSIS_COMPARE_CHANGE_H
#define ANALYSIS_COMPARE_CHANGE_H

#include <stdbool.h>
#include <stddef.h>

/* The chance that something which did not change is said to have. Intervals are the rest: 99%. */
#define FALSE_ALARM_RATE 0.01
/* Less than this comes of mere layout in memory, or of the length of the environment. */
#define SMALLEST_CHANGE 0.01
/* Fewer runs than this say nothing of their own spread. */
#define RUNS_FOR_SPREAD 3

enum side { SIDE_OLD, SIDE_NEW, SIDE_COUNT };
enum verdict { VERDICT_NO_CHANGE, VERDICT_SLOWER, VERDICT_FASTER };

/* "no-change", "slower" or "faster" */
const char *verdict_name(enum verdict verdict);

/* One value for each run. */
struct series {
	const double *values[SIDE_COUNT];
	size_t count[SIDE_COUNT];
	/* The step in which values come, such as the time that one sample stands for; or 0. */
	double grain;
};

struct change {
	double value[SIDE_COUNT]; /* in a typical run */
	double margin; /* half the width of the interval of their difference; may be INFINITY */
	double p_value;
	enum verdict verdict;
};

/*
 * For runs made in pairs, one of each side close together in time, so that whatever drifts slowly
 * cancels. The pairs that differ most either way are set aside, as a busy machine makes outliers.
 */
struct change change_of_pairs(const struct series *series);

/* For runs made at different times. Allows for drift between them, which they cannot show. */
struct change change_of_groups(const struct series *series);
/* That allowance, as a share of the value. */
double change_drift_allowance(size_t old_runs, size_t new_runs);

/*
 * Takes back the verdicts that do not hold once it is counted that all of these were tested (Holm's
 * method), so that FALSE_ALARM_RATE is the chance of even one false alarm. Reorders `changes`.
 */
void changes_correct(struct change **changes, size_t count);

static inline double change_difference(const struct change *change)
{
	return change->value[SIDE_NEW] - change->value[SIDE_OLD];
}

/* The difference and the ends of its interval, as shares of the old value: NAN if that is 0. */
struct relative_change {
	double change, low, high;
};

struct relative_change change_relative(const struct change *change);

#endif
