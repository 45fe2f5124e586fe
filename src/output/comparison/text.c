#include <math.h>

#include "output/comparison/comparison.h"

#define CHANGED_ROWS_SHOWN 15
#define ROWS_SHOWN 6
#define LABEL_WIDTH 18
/* Of the columns before a function's name. */
#define FIGURES_WIDTH 62

struct short_text format_measure(double value, enum measure_unit unit, bool with_sign)
{
	static struct short_text (*const formats[])(uint64_t) = { format_duration, format_size,
								  format_count };
	uint64_t size = (uint64_t)fmin(fabs(value) + 0.5, 0x1p62);
	struct short_text out = { "0" };
	const char *sign = value < 0 ? "-" : "+";
	if (size)
		snprintf(out.text, sizeof(out.text), "%s%.30s", with_sign ? sign : "",
			 formats[unit](size).text);
	return out;
}

/* "+3.1%", or "x12" for what is too large to read as a share. */
static struct short_text format_relative(double share)
{
	struct short_text out = { "?" };
	if (isfinite(share) && fabs(share) < 10)
		snprintf(out.text, sizeof(out.text), "%+.*f%%", fabs(share) < 0.0995, 100 * share);
	else if (isfinite(share))
		snprintf(out.text, sizeof(out.text), "x%.3g", share + 1);
	return out;
}

static const char *verdict_word(enum verdict verdict, bool is_time)
{
	static const char *const words[][3] = { { "", "more", "less" },
						{ "", "slower", "faster" } };
	return words[is_time][verdict];
}

static const char *verdict_ink(const struct text_style *style, enum verdict verdict)
{
	static const enum ink inks[] = { INK_PLAIN, INK_HOT, INK_WAIT };
	return ink(style, inks[verdict]);
}

static void print_verdict(FILE *stream, const struct comparison *comparison,
			  const struct text_style *style)
{
	static const char *const words[][3] = { { "NO CHANGE found", "MORE", "LESS" },
						{ "NO CHANGE found", "SLOWER", "FASTER" } };
	for (unsigned int side = 0; side < SIDE_COUNT; side++) {
		fputs(side == SIDE_OLD ? "old  " : "new  ", stream);
		text_print(stream, comparison->titles[side]);
		fprintf(stream, "  %s(%zu run%s)%s\n", ink(style, INK_DIM), comparison->runs[side],
			plural(comparison->runs[side]), ink(style, INK_PLAIN));
	}
	if (comparison->no_verdict) {
		fprintf(stream, "\n%sNO VERDICT%s: ", ink(style, INK_BOLD), ink(style, INK_PLAIN));
		text_print(stream, comparison->no_verdict);
		fputc('\n', stream);
		return;
	}
	const struct change *outcome = comparison_outcome(comparison);
	struct relative_change relative = change_relative(outcome);
	fprintf(stream, "\n%s%s%s: ",
		outcome->verdict ? verdict_ink(style, outcome->verdict) : ink(style, INK_BOLD),
		words[comparison->measures.items[0].unit == MEASURE_NS][outcome->verdict],
		ink(style, INK_PLAIN));
	text_print(stream, comparison->measures.items[0].label);
	fprintf(stream, " %s, between %s and %s with %.0f%% confidence\n",
		format_relative(relative.change).text, format_relative(relative.low).text,
		format_relative(relative.high).text, 100 * (1 - FALSE_ALARM_RATE));
}

static void print_measure(FILE *stream, const struct measure *measure,
			  const struct text_style *style)
{
	const struct change *change = &measure->change;
	fputs("  ", stream);
	text_print_fitted(stream, measure->label, LABEL_WIDTH, true);
	if (measure->absence) {
		fprintf(stream, " %snot measured: ", ink(style, INK_DIM));
		text_print(stream, measure->absence);
		fprintf(stream, "%s\n", ink(style, INK_PLAIN));
		return;
	}
	fprintf(stream, " %14s %14s",
		format_measure(change->value[SIDE_OLD], measure->unit, false).text,
		format_measure(change->value[SIDE_NEW], measure->unit, false).text);
	struct relative_change relative = change_relative(change);
	if (!isnan(relative.change))
		fprintf(stream, " %7s  %s%6s to %6s%s", format_relative(relative.change).text,
			ink(style, INK_DIM), format_relative(relative.low).text,
			format_relative(relative.high).text, ink(style, INK_PLAIN));
	if (change->verdict)
		fprintf(stream, "  %s%s%s", verdict_ink(style, change->verdict),
			verdict_word(change->verdict, measure->unit == MEASURE_NS),
			ink(style, INK_PLAIN));
	fputc('\n', stream);
}

static const char *row_state(const struct matched_function *function)
{
	double share = function->waiting / function->all.sum;
	if (share < 0.1)
		return "running";
	return share > 0.9 ? "waiting" : "both";
}

static void print_row(FILE *stream, const struct comparison_row *row, enum measure_unit unit,
		      const struct text_style *style)
{
	const struct change *change = &row->change;
	const struct matched_function *function = row->function;
	fprintf(stream, "  %9s %9s %s%10s%s ±%-9s %s%-6s%s  %-7s  ",
		format_measure(change->value[SIDE_OLD], unit, false).text,
		format_measure(change->value[SIDE_NEW], unit, false).text,
		verdict_ink(style, change->verdict),
		format_measure(change_difference(change), unit, true).text, ink(style, INK_PLAIN),
		isfinite(change->margin) ? format_measure(change->margin, unit, false).text : "?",
		verdict_ink(style, change->verdict),
		verdict_word(change->verdict, unit == MEASURE_NS), ink(style, INK_PLAIN),
		unit == MEASURE_BYTES ? "" : row_state(function));

	AUTO(mem_free) char *name =
		string_format("%s%s%s%s", function->in_kernel ? "[k] " : "", function->name,
			      function->caller ? ", from " : "", function->caller ?: "");
	if (style->width)
		text_print_fitted(stream, name,
				  MAX(style->width, FIGURES_WIDTH + 30) - FIGURES_WIDTH, false);
	else
		text_print(stream, name);
	fputc('\n', stream);
}

static void print_rows(FILE *stream, const struct comparison *comparison, bool all,
		       const struct text_style *style)
{
	size_t count = comparison->rows.count, changed = 0;
	if (!count)
		return;
	while (changed < count && comparison->rows.items[changed].change.verdict)
		changed++;
	size_t shown = all ? count : MIN(count, MAX(MIN(changed, CHANGED_ROWS_SHOWN), ROWS_SHOWN));

	fprintf(stream, "\n%sFUNCTIONS%s, self cost in one run", ink(style, INK_BOLD),
		ink(style, INK_PLAIN));
	if (comparison->paired)
		fprintf(stream, ", from %zu recorded runs of each",
			comparison->costs.runs[SIDE_OLD]);
	fprintf(stream, "%s\n%s  %9s %9s %10s%s\n",
		changed || comparison->no_verdict ? "" : ": none changed beyond doubt",
		ink(style, INK_DIM), "old", "new", "change", ink(style, INK_PLAIN));
	for (size_t i = 0; i < shown; i++)
		print_row(stream, &comparison->rows.items[i], comparison_row_unit(comparison),
			  style);
	if (shown < count)
		fprintf(stream, "  %sand %zu more, of which %zu changed; --all lists them%s\n",
			ink(style, INK_DIM), count - shown, changed - MIN(changed, shown),
			ink(style, INK_PLAIN));
}

void comparison_print(FILE *stream, const struct comparison *comparison, bool all,
		      const struct text_style *style)
{
	print_verdict(stream, comparison, style);
	fprintf(stream, "\n%s  %*s %14s %14s %7s%s\n", ink(style, INK_DIM), LABEL_WIDTH, "", "old",
		"new", "change", ink(style, INK_PLAIN));
	vector_for_each(measure, &comparison->measures)
		print_measure(stream, measure, style);
	print_rows(stream, comparison, all, style);

	AUTO(vector_deinit) struct finding_list notes = { 0 };
	vector_for_each(note, &comparison->notes)
		vector_push(&notes, { .text = *note });
	if (notes.count)
		fputc('\n', stream);
	findings_print(stream, &notes, "", style);
}
