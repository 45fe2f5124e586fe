/* A difference that was measured several times, and how sure it is. */
#ifndef RUN_OVERHEAD_EFFECT_H
#define RUN_OVERHEAD_EFFECT_H

#include <stdbool.h>

#include "base/statistics.h"

/* Higher than elsewhere, since one study makes several comparisons. */
#define EFFECT_CONFIDENCE 0.99

struct effect {
	double mean; /* NAN if it was not measured */
	double margin; /* half the width of its interval */
};

/* From the differences within pairs of runs. */
struct effect effect_of(const struct moments *differences);
struct effect effect_times(struct effect effect, double factor);
/* For two that were measured apart. One that was not measured takes nothing away. */
struct effect effect_less(struct effect whole, struct effect part);

/* Whether the whole interval lies above 0. */
static inline bool effect_is_established(struct effect effect)
{
	return effect.mean > effect.margin;
}

#endif
