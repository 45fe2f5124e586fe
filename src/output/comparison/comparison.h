/* What `diff` and `compare` print. */
#ifndef OUTPUT_COMPARISON_COMPARISON_H
#define OUTPUT_COMPARISON_COMPARISON_H

#include "analysis/compare/comparison.h"
#include "output/json/json.h"
#include "output/text/style.h"

/* Without `all`, the functions that matter least are only counted. */
void comparison_print(FILE *stream, const struct comparison *comparison, bool all,
		      const struct text_style *style);
json_t *comparison_json(const struct comparison *comparison, char *const titles[SIDE_COUNT]);
struct error *comparison_print_json(FILE *stream, const struct comparison *comparison);
/* The differential flame graph, as SVG. */
void comparison_draw(FILE *stream, const struct comparison *comparison);
/* The verdict, that graph and every function, as one HTML page. */
struct error *comparison_write_page(FILE *stream, const struct comparison *comparison);

/* The total of a node of the merged call tree, in one run of each side. */
struct node_change {
	double value[SIDE_COUNT];
	double variance; /* of their difference */
};

/* One for each node. The caller frees them. */
struct node_change *node_changes_create(const struct run_costs *costs);
/* How strongly to colour it, up to 1. It is 0 within sampling error. */
double node_change_strength(const struct node_change *change);

/* A value, which may be negative, in its unit. */
struct short_text format_measure(double value, enum measure_unit unit, bool with_sign);

static inline enum measure_unit comparison_row_unit(const struct comparison *comparison)
{
	if (comparison->costs.unit == UNIT_BYTES)
		return MEASURE_BYTES;
	return comparison->costs.unit == UNIT_NS ? MEASURE_NS : MEASURE_COUNT;
}

#endif
