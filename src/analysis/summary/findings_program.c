/* The findings that say what holds the program up. Each needs evidence that was seen. */
#include <inttypes.h>

#include "analysis/query/ballot.h"
#include "analysis/summary/parts.h"
#include "analysis/waits/path.h"

static void append_holders(struct buffer *text, const struct function_table *functions,
			   const struct lock_contention *lock)
{
	struct blame holders = blame_find(functions, &lock->holders, BLAME_HOLDERS);
	if (!blame_is_known(&holders)) {
		buffer_append_text(text, ", whose holder is unknown");
		return;
	}
	buffer_append_text(text, " while ");
	blame_append_names(text, functions, &holders);
	buffer_append_text(text, " held it");
	if (holders.reason == REASON_SLEEP)
		buffer_append_text(text, " and slept");
	else if (holders.reason == REASON_CPU)
		buffer_append_text(text, " and waited for a CPU");
	else if (holders.reason > REASON_OTHER)
		buffer_printf(text, " and waited too (%s)", wait_reason_name(holders.reason));
	if (holders.unknown_share >= 2 * NOTABLE)
		buffer_printf(text, "; for %.0f%% of that time the holder is unknown",
			      100 * holders.unknown_share);
}

bool check_lock_contention(struct summary *summary, struct buffer *text)
{
	const struct lock_contention *worst = NULL;
	uint64_t ns = 0, count = 0;
	vector_for_each(lock, &summary->locks) {
		if (wait_reason_is_lock(lock->kind) && lock->wait_ns) {
			worst = worst ?: lock;
			ns += lock->wait_ns;
			count++;
		}
	}
	const struct totals *totals = &summary->totals;
	if (!worst || summary->hangs.deadlock.count || ns < NOTABLE_NS ||
	    share_of(ns, totals->wall_ns) < 2 * NOTABLE ||
	    share_of(ns, summary->blocked[WAIT_MATTERS].ns + totals->ns[STATE_RUNNING]) < NOTABLE)
		return false;
	error_discard(summary_find_locks(summary));

	const struct function_table *functions = &summary->query->functions;
	buffer_printf(text, "%s %s%s waited %s for %s %s", format_count(worst->threads).text,
		      worst->of_goroutines ? "goroutine" : "thread", plural(worst->threads),
		      format_duration(worst->wait_ns).text, worst->is_global ? "the" : "a",
		      wait_reason_name(worst->kind));
	struct blame waiters = blame_find(functions, &worst->waiters, BLAME_WAITERS);
	if (worst->is_global) {
		buffer_printf(text, " %s", worst->name);
	} else if (blame_is_known(&waiters)) {
		buffer_append_text(text, " in ");
		blame_append_names(text, functions, &waiters);
	}
	append_holders(text, functions, worst);
	if (worst->wait_ns <= ns / 2)
		buffer_printf(text, ". Waits for %s other lock%s took %s",
			      format_count(count - 1).text, plural(count - 1),
			      format_duration(ns - worst->wait_ns).text);
	buffer_append_text(text, ". See: hotwait locks");
	return true;
}

/* A thread that polls, reads or is parked may be waiting for work, which faster code would do
 * sooner. */
static bool is_no_wait_for_work(enum wait_reason reason)
{
	return reason == REASON_SLEEP || reason == REASON_DISK || reason == REASON_PAGE_FAULT ||
	       reason == REASON_STOPPED;
}

static bool could_be_mostly_waiting(const struct summary *summary)
{
	const struct totals *totals = &summary->totals;
	bool follows_threads = !query_filter_splits_threads(&summary->query->filter);
	return totals->has_running && follows_threads && totals->ns[STATE_BLOCKED] >= NOTABLE_NS &&
	       totals->ns[STATE_RUNNING] + totals->ns[STATE_RUNNABLE] < totals->wall_ns / 2 &&
	       !(summary->query->profile->recording.flags & RECORDING_SYSTEM_WIDE);
}

/* A thread that sleeps in the background holds nothing up, so this asks the critical path. */
bool check_mostly_waiting(struct summary *summary, struct buffer *text)
{
	AUTO(vector_deinit) struct path path = { 0 };
	if (!could_be_mostly_waiting(summary) || error_discard(path_find(summary->query, &path)))
		return false;
	AUTO(ballot_deinit) struct ballot reasons = { 0 };
	vector_for_each(step, &path)
		if (is_no_wait_for_work(step->reason))
			ballot_vote(&reasons, step->reason, step->duration_ns);
	uint32_t runs = MAX(summary->query->profile->recording.runs, 1);
	uint64_t run_ns = summary->totals.wall_ns / runs;
	if (reasons.most <= MAX(path.wall_ns, run_ns) / 2)
		return false;

	enum wait_reason reason = (enum wait_reason)reasons.winner;
	AUTO(ballot_deinit) struct ballot places = { 0 };
	vector_for_each(step, &path)
		if (step->reason == reason)
			ballot_vote(&places, step->function, step->duration_ns);
	buffer_printf(text, "Most of the time (%.0f%%) is spent waiting (%s",
		      percent_of(reasons.most, path.wall_ns), wait_reason_name(reason));
	if (places.most > places.all / 2)
		buffer_printf(text, ", in %s", summary->query->functions.items[places.winner].name);
	/* A thread may sleep in a loop until another is done. */
	bool is_own = reason != REASON_SLEEP || summary->totals.threads <= runs;
	buffer_printf(text, ")%s. See: hotwait %s",
		      is_own ? ", which faster code would not shorten" : "",
		      summary->totals.threads > 1 ? "path" : "report --view wait");
	return true;
}

bool check_cpu_throttled(struct summary *summary, struct buffer *text)
{
	const uint64_t *ns = summary->totals.ns;
	uint64_t ready_ns = ns[STATE_RUNNING] + ns[STATE_RUNNABLE];
	if (summary->throttled_ns >= NOTABLE_NS)
		buffer_printf(
			text,
			"Threads were throttled for %s, %.0f%% of the time that they could run, by the %s. Raise it, or use less CPU time in each period.",
			format_duration(summary->throttled_ns).text,
			percent_of(MIN(summary->throttled_ns, ready_ns), ready_ns), summary->quota);
	return share_of(summary->throttled_ns, ready_ns) >= NOTABLE;
}

bool check_cpu_starved(struct summary *summary, struct buffer *text)
{
	const uint64_t *ns = summary->totals.ns;
	uint64_t ready_ns = ns[STATE_RUNNING] + ns[STATE_RUNNABLE];
	uint64_t queued_ns = elapsed_ns(summary->throttled_ns, ns[STATE_RUNNABLE]);
	if (queued_ns < 2 * NOTABLE_NS || share_of(queued_ns, ready_ns) < 0.2)
		return false;
	uint32_t cpus = summary->query->profile->recording.cpu_count;
	bool own_doing = cpus && share_of(ns[STATE_RUNNING], summary->totals.wall_ns) > 0.8 * cpus;
	buffer_printf(text, "Threads waited %s for a CPU, %.0f%% of the time that they could run. ",
		      format_duration(queued_ns).text, percent_of(queued_ns, ready_ns));
	if (own_doing)
		buffer_printf(text, "They outnumber the %" PRIu32 " CPUs: use fewer.", cpus);
	else
		buffer_append_text(text, "Look for other load, or a narrow affinity.");
	return true;
}

bool check_startup_dominates(struct summary *summary, struct buffer *text)
{
	const struct tally *phases = summary->phases;
	uint64_t around = phases[PHASE_LOADING].weight + phases[PHASE_EXIT].weight;
	if (summary_has_shares(summary) && around > phases[PHASE_MAIN].weight)
		buffer_printf(
			text,
			"Loading and exit take %.0f%% of what was sampled, more than main does. "
			"Link statically or with fewer libraries, or do more in each process.",
			percent_of(around, around + phases[PHASE_MAIN].weight));
	return true;
}
