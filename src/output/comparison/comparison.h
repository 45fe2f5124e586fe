/* What `diff` and `compare` print. */
#ifndef OUTPUT_COMPARISON_COMPARISON_H
#define OUTPUT_COMPARISON_COMPARISON_H

#include "analysis/compare/comparison.h"
#include "output/text/style.h"

/* Without `all`, the functions that matter least are only counted. */
void comparison_print(FILE *stream, const struct comparison *comparison, bool all,
		      const struct text_style *style);
struct error *comparison_print_json(FILE *stream, const struct comparison *comparison);
/* The differential flame graph, as SVG. */
void comparison_draw(FILE *stream, const struct comparison *comparison);

/* A value, which may be negative, in its unit. */
struct short_text format_measure(double value, enum measure_unit unit, bool with_sign);

static inline enum measure_unit comparison_row_unit(const struct comparison *comparison)
{
	return comparison->costs.unit == UNIT_NS ? MEASURE_NS : MEASURE_COUNT;
}

#endif
