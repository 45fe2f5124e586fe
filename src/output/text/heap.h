/* The summary's section about the heap. */
#ifndef OUTPUT_TEXT_HEAP_H
#define OUTPUT_TEXT_HEAP_H

#include "analysis/summary/summary.h"
#include "output/text/style.h"

/* Prints nothing for a recording without a heap. `width` is in columns, and at least 60. */
void heap_summary_print(FILE *stream, const struct summary *summary, size_t width,
			const struct text_style *style);

#endif
