/* The summary's finding `stalls`. */
#include "analysis/calls/calls.h"
#include "analysis/summary/parts.h"

static const struct call_cause *first_own_cause(const struct explanation *explanation)
{
	vector_for_each(cause, &explanation->causes)
		if (cause->state != STATE_RUNNABLE)
			return cause;
	return NULL;
}

bool check_stalls(struct summary *summary, struct buffer *text)
{
	const struct query *query = summary->query;
	if (!summary->totals.ns[STATE_BLOCKED] || query_filter_tests_calls(&query->filter))
		return false;
	AUTO(stalls_deinit) struct stalls stalls = { 0 };
	if (error_discard(stalls_find(query, &stalls)) || !stalls.calls.count)
		return false;

	const struct timed_call *longest = stalls.calls.items;
	buffer_printf(text, "%s stalled ", stalls.set.name);
	if (stalls.calls.count > 1)
		buffer_printf(text, "%s times for up to",
			      format_count(whole_part(stalls.explanation.count + 0.5)).text);
	else
		buffer_append_text(text, "once for");
	buffer_printf(text, " %s (at %.3f s), where its work between two waits typically takes %s",
		      format_duration(longest->duration_ns).text,
		      (double)longest->start_ns / NS_PER_S, format_duration(stalls.median_ns).text);
	const struct call_cause *cause = first_own_cause(&stalls.explanation);
	if (cause) {
		buffer_append_text(text, ": ");
		call_cause_append_activity(text, cause);
		buffer_append_text(text, cause->stack.count ? " in " : "");
		call_cause_append_place(text, &stalls.query->functions, cause);
	}
	buffer_append_text(text, ". See: hotwait calls");
	return true;
}
