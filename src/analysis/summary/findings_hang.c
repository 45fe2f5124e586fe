/* The verdict on a program that has stopped making progress. */
#include <inttypes.h>

#include "analysis/query/dimension.h"
#include "analysis/summary/parts.h"
#include "profile/labels.h"

/* A longer cycle is cut short in the text. */
#define CYCLE_SHOWN_MAX 64

static void append_task(struct buffer *text, const struct profile *profile, uint32_t index,
			bool as_process)
{
	const struct profile_thread *thread = &profile->threads.items[index];
	if (as_process)
		buffer_printf(text, "%s (pid %" PRIu32 ")", profile_string(profile, thread->name),
			      thread->pid);
	else
		buffer_printf(text, "thread %" PRIu32, thread->tid);
}

static void append_waiter(struct buffer *text, const struct query *query,
			  const struct stuck_thread *stuck)
{
	buffer_append_text(
		text,
		query->functions.items[stack_site(&query->functions, stuck->wait.stack).function]
			.name);
	buffer_append_text(text, " (");
	append_task(text, query->profile, stuck->thread, false);
	buffer_append_text(text, ")");
}

/* "mutex a, held by thread 12" */
static void append_awaited(struct buffer *text, const struct query *query,
			   const struct stuck_thread *stuck)
{
	const struct profile *profile = query->profile;
	enum wait_reason reason = stuck->wait.reason;
	if (reason == REASON_JOIN || reason == REASON_CHILD) {
		append_task(text, profile, stuck->awaited, reason == REASON_CHILD);
		buffer_append_text(text, " to end");
		return;
	}
	AUTO(vector_deinit) struct buffer name = { 0 };
	group_label(query, &stuck->wait, LABEL_RESOURCE, &name);
	AUTO(mem_free) char *what = wait_describe(reason == REASON_POLL ? REASON_SOCKET : reason,
						  NULL, buffer_text(&name));
	buffer_printf(text, "%s%s", text_starts_with(buffer_text(&name), "pipe") ? "a " : "", what);
	if (!wait_reason_is_lock(reason) && reason != REASON_FILE_LOCK)
		return;
	if (stuck_never_released(stuck)) {
		buffer_printf(text, ", %s", stuck_never_released(stuck));
	} else if (stuck->awaited) {
		buffer_append_text(text, ", held by ");
		append_task(text, profile, stuck->awaited, reason == REASON_FILE_LOCK);
	} else if (group_label(query, &stuck->wait, LABEL_PEER, &name)) {
		buffer_printf(text, ", held by %s", buffer_text(&name));
	} else {
		buffer_append_text(text, ", whose holder is unknown");
	}
}

bool check_deadlock(struct summary *summary, struct buffer *text)
{
	const struct hangs *hangs = &summary->hangs;
	for (size_t i = 0; i < MIN(hangs->deadlock.count, CYCLE_SHOWN_MAX); i++) {
		const struct stuck_thread *stuck = &hangs->stuck.items[hangs->deadlock.items[i]];
		buffer_append_text(text, i ? "; " : "Deadlock: ");
		append_waiter(text, summary->query, stuck);
		buffer_append_text(text, " waits for ");
		append_awaited(text, summary->query, stuck);
	}
	if (hangs->deadlock.count)
		buffer_append_text(text,
				   hangs->deadlock.count > CYCLE_SHOWN_MAX ? "; and so on." : ".");
	if (hangs->deadlock_count > 1)
		buffer_printf(text, " There are %" PRIu32 " such deadlocks in all.",
			      hangs->deadlock_count);
	return true;
}

/* How surely a wait is a hold-up rather than a rest. */
static int urgency(const struct profile *profile, const struct group *wait)
{
	if (awaits_an_answer(profile, wait))
		return 3;
	if (wait_reason_is_lock(wait->reason) || wait->reason == REASON_FILE_LOCK)
		return 2;
	return wait->reason == REASON_PIPE;
}

static void append_cause(struct buffer *text, const struct summary *summary,
			 const struct stuck_thread *stuck)
{
	const struct query *query = summary->query;
	const char *syscall = labels_text(query->profile, stuck->wait.labels, LABEL_SYSCALL);
	const struct stuck_thread *other = hangs_find(&summary->hangs, stuck->awaited);
	if (awaits_an_answer(query->profile, &stuck->wait))
		buffer_append_text(text, strstr(syscall, "send") || strstr(syscall, "write") ?
						 ", which is not reading" :
						 ", which has not answered");
	else if (text_starts_with(syscall, "open"))
		buffer_append_text(text, ", whose other end nobody has opened");
	else if (other && other != stuck)
		buffer_printf(
			text, ", which is in %s (%s)",
			query->functions
				.items[stack_site(&query->functions, other->wait.stack).function]
				.name,
			wait_reason_name(other->wait.reason));
}

bool check_stuck(struct summary *summary, struct buffer *text)
{
	const struct profile *profile = summary->query->profile;
	const struct totals *totals = &summary->totals;
	if (summary->hangs.deadlock.count ||
	    share_of(totals->ns[STATE_RUNNING], totals->wall_ns) > NOTABLE ||
	    (profile->recording.flags & RECORDING_SYSTEM_WIDE))
		return false;
	const struct stuck_thread *worst = NULL;
	vector_for_each(stuck, &summary->hangs.stuck)
		if (stuck->end_ns - stuck->start_ns > totals->wall_ns / 2 &&
		    !(profile->threads.items[stuck->thread].flags & THREAD_EXITED) &&
		    urgency(profile, &stuck->wait) > (worst ? urgency(profile, &worst->wait) : 0))
			worst = stuck;
	if (!worst)
		return false;
	buffer_append_text(text, "Stuck: ");
	append_waiter(text, summary->query, worst);
	buffer_printf(text, " has waited %s for ",
		      format_duration(worst->end_ns - worst->start_ns).text);
	append_awaited(text, summary->query, worst);
	append_cause(text, summary, worst);
	buffer_append_text(text, ".");
	return true;
}
