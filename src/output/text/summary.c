#include "output/text/summary.h"

#include <inttypes.h>

#include "analysis/waits/locks.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/statistics.h"
#include "output/text/heap.h"

/* A row needs this share, and this many samples, to be worth its line. */
#define LEAST_SHARE 0.01
#define LEAST_SAMPLES 3
#define CAUSE_ROWS 5
#define BLOCKED_ROWS 5
#define COMMAND_ROWS 4
/* Of a longer path, only the end is shown. */
#define PATH_WIDTH 34
#define LEAST_INDENT 12
#define SHORT_RUN_NS (100 * NS_PER_MS)

/* A line of a section: figures, a name in a column of its own, and what else there is to say. */
struct line {
	char *figures, *name, *detail;
};

struct page {
	FILE *stream;
	const struct text_style *style;
	const struct summary *summary;
	const struct profile *profile;
	const struct function *functions;
	size_t width;
	VECTOR(struct line) lines; /* of the section that is being made */
};

/* Prints the lines that were gathered, if any, under a title. */
static void end_section(struct page *page, const char *title, enum ink colour, const char *heading)
{
	if (!page->lines.count)
		return;
	const struct text_style *style = page->style;
	fprintf(page->stream, "\n%s%s%s%s%s%s%s\n", ink(style, INK_BOLD), ink(style, colour), title,
		ink(style, INK_PLAIN), ink(style, INK_DIM), heading, ink(style, INK_PLAIN));

	size_t figures = text_width(page->lines.items[0].figures), names = 0, details = 0;
	vector_for_each(line, &page->lines) {
		names = MAX(names, text_width(line->name));
		details = MAX(details, text_width(line->detail));
	}
	size_t room = page->width - figures - 3;
	names = MIN(names, room - MIN(details, room / 2));
	vector_for_each(line, &page->lines) {
		fputs(line->figures, page->stream);
		size_t detail = text_width(line->detail);
		bool is_beside = text_width(line->name) <= names && detail <= room - names;
		text_print_fitted(page->stream, line->name, is_beside ? names : room + 3,
				  is_beside && detail);
		if (detail) {
			/* What does not fit beside the name goes under it, as far left as it must.
			 */
			size_t widest = page->width - LEAST_INDENT;
			size_t indent = MIN(figures + 2, page->width - MIN(detail, widest));
			fprintf(page->stream, "%s%*s%s", is_beside ? "" : "\n",
				is_beside ? 3 : (int)indent, "", ink(style, INK_DIM));
			text_print_fitted(page->stream, line->detail, widest, false);
			fputs(ink(style, INK_PLAIN), page->stream);
		}
		fputc('\n', page->stream);
		free(line->figures);
		free(line->name);
		free(line->detail);
	}
	page->lines.count = 0;
}

static void print_heading(const struct page *page)
{
	const struct recording *recording = &page->profile->recording;
	const struct totals *totals = &page->summary->totals;
	AUTO(vector_deinit) struct buffer rest = { 0 };
	uint32_t runs = MAX(recording->runs, 1);
	if (runs > 1)
		buffer_printf(&rest, "%s runs of ", format_count(runs).text);
	buffer_append_text(&rest, format_duration(totals->wall_ns / runs).text);
	uint32_t threads = MAX((totals->threads + runs / 2) / runs, MIN(totals->threads, 1));
	uint32_t processes = (totals->processes + runs / 2) / runs;
	if (processes > 1)
		buffer_printf(&rest, ", %s processes", format_count(processes).text);
	if (processes <= 1 || threads > processes)
		buffer_printf(&rest, ", %s thread%s", format_count(threads).text, plural(threads));
	double busy = share_of(totals->ns[STATE_RUNNING], totals->wall_ns);
	if (totals->has_running)
		buffer_printf(&rest, ", %.*f CPUs busy", busy < 0.095 ? 2 : 1, busy);
	if ((recording->flags & RECORDING_EXITED) && recording->exit_status)
		buffer_printf(&rest, ", exit status %" PRIu32, recording->exit_status);

	fputs(ink(page->style, INK_BOLD), page->stream);
	text_print_fitted(page->stream,
			  recording->command ? profile_string(page->profile, recording->command) :
					       "recording",
			  MAX(page->width, rest.count + 22) - rest.count - 2, false);
	fprintf(page->stream, "%s: %s\n", ink(page->style, INK_PLAIN), buffer_text(&rest));
}

static void print_thread_time(const struct page *page)
{
	static const char *const names[STATE_COUNT] = { "running", "waiting for a CPU", "blocked" };
	const struct totals *totals = &page->summary->totals;
	uint64_t sum = states_sum(totals->ns);
	if (!totals->has_running || !sum)
		return;
	if (!totals->has_waits) {
		fprintf(page->stream, "running %s; waits were not recorded\n",
			format_duration(sum).text);
		return;
	}
	size_t column = (size_t)fprintf(page->stream, "thread time %s", format_duration(sum).text);
	for (int state = 0; state < STATE_COUNT; state++) {
		AUTO(mem_free) char *part =
			string_format(" %c %s %s (%.0f%%)", state ? '+' : '=', names[state],
				      format_duration(totals->ns[state]).text,
				      percent_of(totals->ns[state], sum));
		if (column + strlen(part) > page->width)
			column = (size_t)fprintf(page->stream, "\n ");
		column += (size_t)fprintf(page->stream, "%s", part);
	}
	fputc('\n', page->stream);
}

static struct short_text running_share(const struct page *page, uint64_t weight)
{
	/* A decimal is shown once the intervals are narrower than a point. */
	const struct tally *whole = &page->summary->running;
	return format_share(share_of(weight, whole->weight),
			    whole->samples >= 10000 ? ENOUGH_SAMPLES : 0);
}

/* "  610 ms   46% ±3  ", and then `more`. */
static char *running_figures(const struct page *page, struct tally tally, const char *more)
{
	const struct summary *summary = page->summary;
	double share = share_of(tally.weight, summary->running.weight);
	struct short_text margin = { "" };
	if (!summary->exact && tally.samples)
		margin = format_margin(
			sampled_share_margin(share, summary->running.samples, &summary->quality));
	return string_format("%*s %5s %s%*s%s  ", summary->query->unit == UNIT_NS ? 9 : 15,
			     format_weight(tally.weight, summary->query->unit, tally.samples).text,
			     running_share(page, tally.weight).text, margin.text,
			     4 - (int)text_width(margin.text), "", more);
}

static bool deserves_line(const struct summary *summary, struct tally tally)
{
	return share_of(tally.weight, summary->running.weight) >= LEAST_SHARE &&
	       (summary->exact || !tally.samples || tally.samples >= LEAST_SAMPLES);
}

static void append_line_number(struct buffer *out, const struct page *page, struct call call)
{
	buffer_printf(out, "%s:%" PRIu32, path_base_name(profile_string(page->profile, call.file)),
		      call.line);
}

static char *running_detail(const struct page *page, const struct running_row *row)
{
	const struct function *function = &page->functions[row->hottest.function];
	struct buffer detail = { 0 };
	if (function->code == CODE_LABEL && text_equal(function->name, "[recording]"))
		buffer_append_text(&detail, "hotwait's own work");
	else if (function->code == CODE_LABEL)
		buffer_append_text(&detail, row->self.samples ?
						    "sampled without a stack" :
						    "counted by the kernel, not sampled");
	else if (row->cause && function->named)
		buffer_printf(&detail, "hottest %s", function->name);
	else if (row->hottest.line && !row->caller && function->code == CODE_USER)
		append_line_number(&detail, page, row->hottest);
	else if (function->named && !function->stripped)
		buffer_append_text(&detail, function->dso);
	else
		buffer_append_text(&detail, "no symbols");
	if (row->caller && row->cause)
		detail.count = 0;
	if (row->caller)
		buffer_printf(&detail, "%sfrom %s", detail.count ? ", " : "",
			      page->functions[row->caller].name);
	return buffer_take_text(&detail);
}

/* `spared` rows are left out of each section, to keep to one screen. */
static void print_running(struct page *page, size_t spared)
{
	const struct summary *summary = page->summary;
	vector_for_each(row, &summary->functions) {
		/* A compiler's time is spread so thinly that only its runtime's work would show. */
		bool is_script = page->functions[row->hottest.function].runtime &&
				 row->self.samples >= LEAST_SAMPLES;
		if (!(is_script || deserves_line(summary, row->self)) ||
		    page->lines.count + spared >= SUMMARY_ROWS)
			continue;
		AUTO(mem_free) char *total =
			string_format(" %6s ", running_share(page, row->total).text);
		vector_push(&page->lines,
			    { running_figures(page, row->self, total),
			      string_copy(page->functions[row->hottest.function].name),
			      running_detail(page, row) });
	}
	if (summary->query->unit == UNIT_NS) {
		end_section(page, "RUNNING", INK_HOT, "    self       total");
	} else {
		AUTO(vector_deinit) struct buffer heading = { 0 };
		buffer_append_text(&heading, "           self       total   of ");
		text_append_printable(&heading, query_event_name(summary->query));
		end_section(page, "EVENTS", INK_HOT, buffer_text(&heading));
	}

	vector_for_each(row, &summary->causes)
		if (deserves_line(summary, row->self) && page->lines.count + spared < CAUSE_ROWS)
			vector_push(&page->lines,
				    { running_figures(page, row->self, ""), string_copy(row->cause),
				      running_detail(page, row) });
	AUTO(mem_free) char *kernel =
		string_format("  %s in all", running_share(page, summary->kernel.weight).text);
	end_section(page, "IN THE KERNEL", INK_HOT, kernel);
}

/* Returns whether there was anything to say. */
static bool print_phases(struct page *page)
{
	static const char *const names[PHASE_COUNT][2] = {
		{ "loading", "exec, the dynamic loader, constructors" },
		{ "under main", "" },
		{ "exit", "destructors, freeing memory" },
		{ "not sampled", "" },
	};
	const struct summary *summary = page->summary;
	const struct recording *recording = &page->profile->recording;
	const struct tally *phases = summary->phases;
	uint32_t runs = MAX(recording->runs, 1);
	double around = share_of(phases[PHASE_LOADING].weight + phases[PHASE_EXIT].weight,
				 summary->running.weight);
	bool is_short = recording->wall_ns / runs < SHORT_RUN_NS;
	if (!(recording->flags & RECORDING_STACKS) || around < (is_short ? LEAST_SHARE : 0.2))
		return false;
	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		struct tally tally = phases[phase];
		if (!tally.weight)
			continue;
		struct buffer detail = { 0 };
		if (runs > 1)
			buffer_printf(&detail, "%s a run%s",
				      format_weight(tally.weight / runs, summary->query->unit,
						    tally.samples)
					      .text,
				      *names[phase][1] ? ": " : "");
		buffer_append_text(&detail, names[phase][1]);
		vector_push(&page->lines,
			    { running_figures(page, tally, ""), string_copy(names[phase][0]),
			      buffer_take_text(&detail) });
	}
	end_section(page, "START TO EXIT", INK_HOT, "");
	return true;
}

/* The caller frees it. */
static char *short_resource(const struct blocked_row *row)
{
	if (!row->resource)
		return row->resources > 1 ?
			       string_format("(%s different)", format_count(row->resources).text) :
			       string_copy("");
	const char *slash = strchr(row->resource, '/'), *tail = slash;
	while (tail && text_width(tail) > PATH_WIDTH && strchr(tail + 1, '/'))
		tail = strchr(tail + 1, '/');
	return tail == slash ? string_copy(row->resource) :
			       string_format("%.*s...%s", (int)(slash - row->resource),
					     row->resource, tail);
}

static char *blocked_name(const struct blocked_row *row)
{
	const char *reason = wait_reason_name(row->reason);
	if (row->lock && row->lock->is_global)
		return string_format("%s %s", reason, row->lock->name);
	if (row->lock && !row->several_locks &&
	    (wait_reason_is_lock(row->reason) || row->reason == REASON_FUTEX))
		return string_format("%s %#" PRIx64, reason, row->lock->address);
	AUTO(mem_free) char *resource = short_resource(row);
	return wait_describe(row->reason, row->syscall, resource);
}

/* `all_ns` is what the line stands for, which may be more than the row. */
static char *blocked_detail(const struct page *page, const struct blocked_row *row, uint64_t all_ns)
{
	struct buffer detail = { 0 };
	if (row->ns <= all_ns / 2)
		return string_format("in %s and elsewhere",
				     page->functions[row->site.function].name);
	buffer_printf(&detail, "%sin %s", row->ns < all_ns ? "mostly " : "",
		      page->functions[row->site.function].name);
	if (row->site.line) {
		buffer_append_text(&detail, " ");
		append_line_number(&detail, page, row->site);
	}
	for (int i = 0; i < DISTINCT_CALLERS && row->callers.functions[i]; i++)
		buffer_printf(&detail, " <- %s", page->functions[row->callers.functions[i]].name);
	if (row->reason == REASON_FILE_LOCK) {
		buffer_printf(&detail, row->peer ? ", held by %s" : ", holder %s",
			      row->peer ?: "unknown");
	} else if (row->never_released) {
		buffer_printf(&detail, ", %s", row->never_released);
	} else if (blame_is_known(&row->holders)) {
		buffer_append_text(&detail, ", held by ");
		blame_append_names(&detail, &page->summary->query->functions, &row->holders);
		if (row->holders.unknown_share >= 0.1)
			buffer_printf(&detail, ", %.0f%% unknown",
				      100 * row->holders.unknown_share);
	} else if (wait_reason_is_lock(row->reason)) {
		buffer_append_text(&detail, ", holder unknown");
	}
	return buffer_take_text(&detail);
}

/* Blocked time that was counted, but of which no wait was seen. */
static void add_unexplained(struct page *page)
{
	const struct totals *totals = &page->summary->totals;
	uint64_t ns = totals->ns[STATE_BLOCKED];
	for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
		ns -= MIN(ns, page->summary->blocked[kind].ns);
	if (ns >= NS_PER_MS && share_of(ns, totals->ns[STATE_BLOCKED]) >= 0.25 &&
	    share_of(ns, states_sum(totals->ns)) >= 0.1)
		vector_push(&page->lines, { string_format("%9s%25s", format_duration(ns).text, ""),
					    string_copy("(not sampled)"), string_copy("") });
}

static void add_blocked_row(struct page *page, const struct blocked_rows *rows,
			    const struct blocked_row *row)
{
	vector_push(&page->lines,
		    { string_format("%9s %4.0f%% %7s %7s   ", format_duration(row->ns).text,
				    percent_of(row->ns, rows->ns),
				    format_count(wait_count_total(row->waits)).text,
				    format_duration(row->waits.longest_ns).text),
		      blocked_name(row), blocked_detail(page, row, row->ns) });
}

static void print_blocked(struct page *page)
{
	const struct summary *summary = page->summary;
	const struct blocked_rows *rows = &summary->blocked[WAIT_MATTERS];
	double least_ns = LEAST_SHARE * (double)MAX(rows->ns, summary->totals.wall_ns);
	vector_for_each(row, rows)
		if ((double)row->ns >= least_ns && page->lines.count < BLOCKED_ROWS)
			add_blocked_row(page, rows, row);

	for (int kind = WAIT_IDLE; kind < WAIT_KIND_COUNT; kind++) {
		rows = &summary->blocked[kind];
		if (!rows->count || (double)rows->ns < least_ns)
			continue;
		const struct blocked_row *top = &rows->items[0];
		uint32_t threads = MAX(rows->threads / MAX(page->profile->recording.runs, 1), 1);
		char *name =
			kind == WAIT_IDLE ?
				string_format("(%s idle thread%s%s)", format_count(threads).text,
					      plural(threads),
					      rows->has_goroutines ? " or goroutines" : "") :
				string_format("(waiting for %s)",
					      top->reason == REASON_CHILD ? "children" : "threads");
		vector_push(&page->lines,
			    { string_format("%9s%25s", format_duration(rows->ns).text, ""), name,
			      blocked_detail(page, top, rows->ns) });
	}
	add_unexplained(page);
	end_section(page, "BLOCKED", INK_WAIT, "           waits longest");
}

/* Returns whether there were several to tell apart. */
static bool print_commands(struct page *page)
{
	const struct summary *summary = page->summary;
	uint64_t all_ns = summary->totals.ns[STATE_RUNNING];
	uint32_t runs = MAX(page->profile->recording.runs, 1);
	if (summary->commands.count < 2 ||
	    share_of(all_ns, summary->totals.wall_ns) < 10 * LEAST_SHARE)
		return false;
	vector_for_each(row, &summary->commands) {
		if (page->lines.count == COMMAND_ROWS ||
		    share_of(row->running_ns, all_ns) < LEAST_SHARE)
			break;
		struct buffer detail = { 0 };
		if (row->processes > runs)
			buffer_printf(&detail, "%s processes, the longest ",
				      format_count(row->processes / runs).text);
		buffer_printf(&detail, "lived %s", format_duration(row->longest_ns).text);
		if (row->peak_bytes)
			buffer_printf(&detail, ", %s", format_size(row->peak_bytes).text);
		vector_push(&page->lines,
			    { string_format("%9s %4.0f%%   ", format_duration(row->running_ns).text,
					    percent_of(row->running_ns, all_ns)),
			      string_copy(profile_string(page->profile, row->name)),
			      buffer_take_text(&detail) });
	}
	end_section(page, "COMMANDS", INK_HOT, "  by running time");
	return true;
}

static void print_findings(const struct page *page, bool leading)
{
	AUTO(vector_deinit) struct finding_list chosen = { 0 };
	vector_for_each(finding, &page->summary->findings)
		if (finding->leads == leading)
			vector_push(&chosen, *finding);
	findings_print(page->stream, &chosen, "", page->style);
}

static void print_footer(const struct page *page, const char *saved_path)
{
	const struct summary *summary = page->summary;
	const struct recording *recording = &page->profile->recording;
	AUTO(vector_deinit) struct buffer line = { 0 };
	buffer_printf(&line, "%s sample%s", format_count(summary->samples).text,
		      plural(summary->samples));
	if (summary->idle.samples)
		buffer_printf(&line, " (%s idle)", format_count(summary->idle.samples).text);
	if ((recording->flags & RECORDING_STACKS) && summary->samples >= ENOUGH_SAMPLES) {
		/* Rounded down: 100% means all of them. */
		uint64_t whole = summary->samples - summary->truncated.all;
		uint64_t tenths = whole_part(1000 * share_of(whole, summary->samples));
		buffer_printf(&line, ", %.*f%% whole stacks", tenths >= 990 && tenths < 1000,
			      tenths >= 990 ? (double)tenths / 10 :
					      (double)(tenths - tenths % 10) / 10);
	}
	buffer_printf(&line, ", %s lost",
		      recording->lost_samples ? format_count(recording->lost_samples).text :
						"none");
	if (recording->peak_rss_bytes)
		buffer_printf(&line, ". Peak memory %s",
			      format_size(recording->peak_rss_bytes).text);
	buffer_append_text(&line, ".");
	if (saved_path) {
		bool fits = line.count + text_width(saved_path) + 17 <= page->width;
		buffer_append_text(&line, fits ? " Saved " : "\nSaved ");
		text_append_printable(&line, saved_path);
		buffer_printf(&line, " (%s).", format_size(page->profile->file_size).text);
	}
	fprintf(page->stream, "%s%s%s\n", ink(page->style, INK_DIM), buffer_text(&line),
		ink(page->style, INK_PLAIN));
}

void summary_print(FILE *stream, const struct summary *summary, const char *saved_path,
		   const struct text_style *style)
{
	struct page page = {
		.stream = stream,
		.style = style,
		.summary = summary,
		.profile = summary->query->profile,
		.functions = summary->query->functions.items,
		.width = style->width ? MAX(style->width, 60) : 132,
	};
	print_heading(&page);
	print_findings(&page, true);
	print_thread_time(&page);
	events_print(stream, page.profile, "");
	bool has_commands = print_commands(&page);
	if (summary_has_shares(summary))
		print_running(&page, (print_phases(&page) ? 2 : 0) + (has_commands ? 2 : 0));
	print_blocked(&page);
	heap_summary_print(stream, summary, page.width, style);
	fputc('\n', stream);
	print_findings(&page, false);
	print_footer(&page, saved_path);
	vector_deinit(&page.lines);
}
