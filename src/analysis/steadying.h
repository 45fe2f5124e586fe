/*
 * A second look at functions, for machines whose speed jumps from one run to the next. Such a jump
 * moves all functions together, so the others tell how fast the machine was in each run.
 *
 * By that yardstick alone, one function that grew makes all the rest seem to shrink. So a function
 * is only called changed if its plain times lean the same way, and it then leaves the yardstick.
 */
#ifndef ANALYSIS_STEADYING_H
#define ANALYSIS_STEADYING_H

#include "analysis/comparison.h"

/* Gives a verdict, and steadied figures, to those of these paired rows that earn one this way. */
void rows_steady(struct comparison_row *const *rows, size_t count, double least_difference);

#endif
