/* What keeps a comparison from having a verdict, or from passing --fail-above. */
#ifndef ANALYSIS_COMPARE_GATE_H
#define ANALYSIS_COMPARE_GATE_H

#include "analysis/compare/comparison.h"

/*
 * Fails for a recording that is cut off, damaged or unfinished: what is missing would seem saved.
 */
struct error *gate_require_whole(const struct profile *profile, const char *name);

/* Withdraws the verdicts where the filter misses, and notes what the recordings cannot show. */
void gate_check_selection(struct comparison *comparison,
			  const struct query *const queries[SIDE_COUNT]);

/* Keeps the first reason to doubt a pass. */
PRINTF_LIKE(2, 3) void gate_object(struct comparison *comparison, const char *format, ...);

enum gate_result { GATE_PASSED, GATE_EXCEEDED, GATE_UNDECIDED };

/* `limit` is a share of the old value. If undecided, the comparison loses its verdicts. */
enum gate_result gate_decide(struct comparison *comparison, double limit);

#endif
