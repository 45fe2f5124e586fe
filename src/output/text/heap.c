#include "output/text/heap.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/heap/plot.h"
#include "base/file.h"

#define PLOT_COLUMNS 40
/* A site needs this share of its view to be worth its line. */
#define LEAST_SHARE 0.05
#define FIGURES_WIDTH 33

/* "±12%": half an estimate's interval, as a part of it. "" for one that is exact. */
static struct short_text format_relative_margin(uint64_t bytes, uint64_t margin)
{
	struct short_text out = { "" };
	if (margin)
		snprintf(out.text, sizeof(out.text), "±%.0f%%", ceil(percent_of(margin, bytes)));
	return out;
}

static void print_amount(FILE *stream, struct heap_amount amount, bool is_followed)
{
	struct short_text margin = format_relative_margin(amount.bytes, amount.margin);
	fprintf(stream, "%9s", format_size(amount.bytes).text);
	if (is_followed || *margin.text)
		fprintf(stream, " %s%*s", margin.text,
			is_followed ? 8 - (int)text_width(margin.text) : 0, "");
}

static void print_site(FILE *stream, const struct summary *summary, const struct heap_site *site,
		       size_t room, const struct text_style *style)
{
	const struct query *query = summary->query;
	const struct function *functions = query->functions.items;
	AUTO(mem_free) char *name = string_format("%s%s%s", functions[site->call.function].name,
						  site->caller ? " <- " : "",
						  site->caller ? functions[site->caller].name : "");
	fprintf(stream, "%15s", "");
	print_amount(stream, site->amount, true);
	text_print_fitted(stream, name, room, false);
	AUTO(mem_free) char *place = string_format(
		"   %s:%" PRIu32, path_base_name(profile_string(query->profile, site->call.file)),
		site->call.line);
	if (site->call.line && !site->caller && text_width(name) + text_width(place) <= room) {
		fputs(ink(style, INK_DIM), stream);
		text_print(stream, place);
		fputs(ink(style, INK_PLAIN), stream);
	}
	fputc('\n', stream);
}

static void print_plot(FILE *stream, const struct query *query)
{
	static const char *const bars[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	struct heap_column columns[PLOT_COLUMNS];
	heap_plot(query, PLOT_COLUMNS, columns);
	uint64_t most = 0;
	for (size_t i = 0; i < PLOT_COLUMNS; i++)
		most = MAX(most, columns[i].heap_bytes);
	for (size_t i = 0; most && i < PLOT_COLUMNS; i++) {
		uint64_t bytes = columns[i].heap_bytes;
		fputs(bars[bytes ? 1 + whole_part(7 * share_of(bytes, most) + 0.5) : 0], stream);
	}
}

void heap_summary_print(FILE *stream, const struct summary *summary, size_t width,
			const struct text_style *style)
{
	const struct heap_overview *heap = &summary->heap;
	if (!heap->is_known)
		return;
	fprintf(stream, "\n%s%sHEAP%s  ", ink(style, INK_BOLD), ink(style, INK_NOTICE),
		ink(style, INK_PLAIN));
	print_plot(stream, summary->query);
	fputc('\n', stream);
	for (enum view view = VIEW_ALLOCATED; view < VIEW_COUNT; view++) {
		const struct heap_view_overview *overview = &heap->views[view - VIEW_ALLOCATED];
		uint64_t all = overview->total.bytes + overview->unseen_bytes;
		bool has_moment = view == VIEW_PEAK && overview->total.bytes;
		fprintf(stream, "  %-9s  ", view_names[view]);
		if (overview->total.bytes || !all)
			print_amount(stream, overview->total, has_moment);
		else
			fprintf(stream, "%9s", "unknown");
		if (has_moment)
			fprintf(stream, "at %s", format_duration(heap->peak_ns).text);
		if (overview->total.bytes && overview->unseen_bytes)
			fprintf(stream, "%sand %s besides", has_moment ? ", " : "  ",
				format_size(overview->unseen_bytes).text);
		fputc('\n', stream);
		for (size_t i = 0; i < HEAP_SITES; i++)
			if (share_of(overview->sites[i].amount.bytes, all) >= LEAST_SHARE)
				print_site(stream, summary, &overview->sites[i],
					   width - FIGURES_WIDTH, style);
	}
}
