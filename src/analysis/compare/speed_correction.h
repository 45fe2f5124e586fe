/*
 * A second look at functions, for machines whose speed jumps from one run to the next. Such a jump
 * moves all functions together, so the others tell how fast the machine was in each run.
 *
 * By that yardstick alone, one function that grew makes all the rest seem to shrink. So a function
 * is only called changed if its plain times lean the same way, and it then leaves the yardstick.
 */
#ifndef ANALYSIS_COMPARE_SPEED_CORRECTION_H
#define ANALYSIS_COMPARE_SPEED_CORRECTION_H

#include "analysis/compare/comparison.h"

/* Gives a verdict, and corrected figures, to those of these paired rows that earn one this way. */
void rows_correct_for_speed(struct comparison_row *const *rows, size_t count,
			    double least_difference);

#endif
