/* What the text outputs share: colour, columns, and numbers cut to what the samples support. */
#ifndef OUTPUT_TEXT_STYLE_H
#define OUTPUT_TEXT_STYLE_H

#include "analysis/summary/summary.h"

struct text_style {
	bool colour;
	unsigned int width; /* of the terminal, or 0 */
};

enum ink { INK_PLAIN, INK_BOLD, INK_DIM, INK_HOT, INK_WAIT, INK_NOTICE };

/* The sequence that changes to this ink; "" without colour. */
const char *ink(const struct text_style *style, enum ink ink);

/* The columns that a character takes on a terminal: 0, 1 or 2. */
unsigned int character_width(uint32_t code_point);
/* The columns that text_print() takes. */
size_t text_width(const char *text);
/*
 * `text` in at most `width` columns, for the caller to free. A long name loses its template
 * arguments, the innermost first, and then its middle, as in "std::_Rb_tree<...>::lower_bound".
 */
char *text_shorten(const char *text, size_t width);
/* Prints `text` in `width` columns: padded if `pad`, and shortened if need be. */
void text_print_fitted(FILE *stream, const char *text, size_t width, bool pad);

/* A time or a count that `samples` estimate; 0 samples for one that was measured. */
struct short_text format_weight(uint64_t weight, enum weight_unit unit, uint64_t samples);
/* "46%", "46.1%" or "46.12%", for a share of a whole that holds `samples`. */
struct short_text format_share(double share, uint64_t samples);
/* "±3" or "±0.4": half the share's 95% interval, in points. */
struct short_text format_margin(double margin);

/* Where several events were recorded, prints each one's samples, 0 included, after `prefix`. */
void events_print(FILE *stream, const struct profile *profile, const char *prefix);

/* Prints each finding that is not minor, wrapped, after `prefix` and an exclamation mark. */
void findings_print(FILE *stream, const struct finding_list *findings, const char *prefix,
		    const struct text_style *style);

#endif
