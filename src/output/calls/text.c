#include <inttypes.h>
#include <math.h>

#include "analysis/query/totals.h"
#include "base/clock.h"
#include "output/calls/calls.h"
#include "output/text/style.h"

#define SETS_SHOWN 4
#define CAUSES_SHOWN 5
#define CALLS_SHOWN 5
#define BAR_WIDTH 40
#define ACTIVITY_WIDTH 26
/* Of the excess. */
#define UNKNOWN_SHOWN 0.1

static void print_percentile(FILE *stream, const struct call_report *report, const char *name,
			     double share)
{
	uint64_t ns;
	if (call_report_percentile(report, share, &ns))
		fprintf(stream, ", %s %s%s", name,
			ns && ns == report->set.resolution_ns ? "under " : "",
			format_duration(ns).text);
	else
		fprintf(stream, ", %s unknown", name);
}

static void print_heading(FILE *stream, const struct call_report *report)
{
	const struct call_set *set = &report->set;
	uint64_t count = call_report_count(report);
	text_print(stream, set->name);
	if (set->kind == TIMED_STRETCH) {
		fprintf(stream, ": %s%s stretch%s between waits in ",
			count > report->durations.observed ? "about " : "",
			format_count(count).text, count == 1 ? "" : "es");
		text_print(stream, set->waits_in);
	} else {
		fprintf(stream, "%s: %s call%s", set->kind == TIMED_REGION ? " (region)" : "",
			format_count(count).text, plural(count));
	}
	if (count) {
		print_percentile(stream, report, "median", 0.5);
		print_percentile(stream, report, "p90", 0.9);
		print_percentile(stream, report, "p99", 0.99);
		print_percentile(stream, report, "longest", 1);
	}
	fputc('\n', stream);
	if (set->caveat) {
		fputs("! ", stream);
		text_print(stream, set->caveat);
		fputc('\n', stream);
	}
	if (report->untimed)
		fprintf(stream, "! %s of them %s no time, as no return was seen.%s\n",
			format_count(report->untimed).text, report->untimed == 1 ? "has" : "have",
			report->durations.observed ? " What follows is of the others." : "");
	if (report->durations.observed &&
	    distribution_percentile(&report->durations, 0.5) < set->resolution_ns)
		fputs("! Most are shorter than the probes can resolve. Time a caller, or mark a region.\n",
		      stream);
}

static void print_cause(FILE *stream, const struct function_table *functions,
			const struct call_cause *cause, uint64_t excess_ns)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	call_cause_append_activity(&text, cause);
	fprintf(stream, "  %8s %3.0f%%  ", format_duration(cause->excess_ns).text,
		percent_of(cause->excess_ns, excess_ns));
	if (cause->stack.count)
		buffer_printf(&text, "%*s  ",
			      MAX(ACTIVITY_WIDTH - (int)text_width(buffer_text(&text)), 0), "");
	call_cause_append_place(&text, functions, cause);
	if (blame_is_known(&cause->holders)) {
		buffer_append_text(&text, ", held by ");
		blame_append_names(&text, functions, &cause->holders);
	} else if (wait_reason_is_lock(cause->reason)) {
		buffer_append_text(&text, ", holder unknown");
	}
	text_print(stream, buffer_text(&text));
	fputc('\n', stream);
}

static void print_causes(FILE *stream, const struct query *query, const struct call_report *report,
			 bool all)
{
	const struct explanation *slow = &report->slow;
	if (!slow->excess_ns || report->durations.observed < 2)
		return;
	fprintf(stream, "The slowest %s (%.2g%%, from %s) took %s longer than a typical one:\n",
		format_count(whole_part(slow->count + 0.5)).text,
		MIN(100 * slow->count / report->durations.count, 99),
		format_duration(report->slow_from_ns).text, format_duration(slow->excess_ns).text);
	for (size_t i = 0; i < (all ? slow->causes.count : MIN(slow->causes.count, CAUSES_SHOWN));
	     i++)
		print_cause(stream, &query->functions, &slow->causes.items[i], slow->excess_ns);
	if (share_of(slow->unknown_ns, slow->excess_ns) >= UNKNOWN_SHOWN)
		fprintf(stream, "  %8s %3.0f%%  unknown: %s\n",
			format_duration(slow->unknown_ns).text,
			percent_of(slow->unknown_ns, slow->excess_ns),
			report->set.in_goroutines ?
				"the goroutine was parked, on another thread, or not sampled" :
				"no sample saw it");
	if (slow->too_few_samples)
		fputs("! Too few samples fell in them to tell why. Record for longer, or raise -F.\n",
		      stream);
}

/* On a logarithmic scale, so that one call shows beside a million. */
static void print_histogram(FILE *stream, const struct call_report *report)
{
	const struct distribution *durations = &report->durations;
	AUTO(vector_deinit) struct histogram bars = { 0 };
	distribution_histogram(durations, report->set.resolution_ns, &bars);
	vector_for_each(bar, &bars) {
		fprintf(stream, "  %8s to %8s %11s", format_duration(bar->from_ns).text,
			format_duration(bar->to_ns).text,
			format_count(whole_part(bar->count + 0.5)).text);
		int width = (int)ceil(BAR_WIDTH * log1p(bar->count) / log1p(durations->count));
		for (int i = 0; i < width; i++)
			fputs(i ? "#" : " #", stream);
		fputc('\n', stream);
	}
}

static void print_call(FILE *stream, const struct profile *profile, const struct timed_call *call)
{
	fprintf(stream, "  %8s  ", format_duration(call->duration_ns).text);
	if (call->thread)
		fprintf(stream, "--tid %" PRIu32 " ", profile->threads.items[call->thread].tid);
	fprintf(stream, "--time %.6f,%.6f", floor((double)call->start_ns / 1e3) / 1e6,
		floor((double)timed_call_end_ns(call) / 1e3 + 1) / 1e6);
	static const char *const states[STATE_COUNT] = { "running", "waiting for a CPU",
							 "blocked" };
	for (int state = 0; state < STATE_COUNT; state++)
		if (call->state_ns[state] > call->duration_ns / 2) {
			fprintf(stream, "  mostly %s", states[state]);
			break;
		}
	fputc('\n', stream);
}

static void print_report(FILE *stream, const struct query *query, const struct call_report *report,
			 bool all)
{
	print_heading(stream, report);
	if (report->durations.observed && !report->slowest.count &&
	    report->slow_from_ns > report->set.resolution_ns)
		fprintf(stream, "None took over %s.\n", format_duration(report->slow_from_ns).text);
	print_causes(stream, query, report, all);
	if (report->durations.observed)
		fputc('\n', stream);
	print_histogram(stream, report);
	for (size_t i = 0; i < MIN(report->slowest.count, all ? SLOWEST_CALLS : CALLS_SHOWN); i++) {
		fputs(i ? "" : "\nThe slowest:\n", stream);
		print_call(stream, query->profile, &report->slowest.items[i]);
	}
	if (report->set.probe_cost_ns)
		fprintf(stream,
			"\nTiming a call cost the program about %s; the %s within it were taken out.\n",
			format_duration(report->set.probe_cost_ns).text,
			format_duration(report->set.probe_bias_ns).text);
}

void calls_print(FILE *stream, const struct call_reports *reports, bool all)
{
	if (!reports->count)
		fputs("No calls: no thread was seen to wait for work in a loop, and no region was marked.\n"
		      "To time a function: hotwait record --calls FUNCTION -- PROGRAM\n",
		      stream);
	size_t shown = 0;
	vector_for_each(report, reports) {
		if (!all && shown >= SETS_SHOWN && report->set.kind != TIMED_FUNCTION)
			break;
		fputs(shown++ ? "\n\n" : "", stream);
		print_report(stream, reports->query, report, all);
	}
	if (shown < reports->count)
		fprintf(stream, "\n%zu more: add --all, or choose one with --call NAME.\n",
			reports->count - shown);
}
