#include "record/holds.h"

#include "base/clock.h"
#include "base/statistics.h"
#include "record/gauges.h"

/*
 * One reading of a lock's owner speaks for this long on either side, which is about the time to the
 * next. Between two readings that agree, it speaks for all of the time.
 */
#define READING_REACH_NS (2 * NS_PER_MS)
/* About how long it takes, on either side. What the holder did then, it did with the lock. */
#define READING_NS (10 * NS_PER_US)

/* A holder may exit before its waiter is back on a CPU. */
#define GONE_AFTER_NS (50 * NS_PER_MS)
#define NEVER_RELEASED (SAMPLE_HELD_BY_WAITER | SAMPLE_HOLDER_GONE)

/* A thread that finds its own id in a lock has mostly just taken it. */
static uint32_t other_thread(const struct thread *waiter, const struct thread *found)
{
	return found && found != waiter ? found->index : 0;
}

static bool has_ceased(const struct host *host, const struct process *process, uint32_t tid)
{
	uint32_t ids[2];
	return process->namespace_pid == process->pid && host->namespace_ids &&
	       !host->namespace_ids(host->context, tid, tid, &ids[0], &ids[1]);
}

/* Sets the holder of a hold whose times are set, or the flag that says why nobody will end it. */
static void name_owner(struct recorder *recorder, const struct thread *waiter, uint32_t tid,
		       struct lock_hold *hold)
{
	if (!tid)
		return;
	const struct thread *owner =
		tasks_find_in_namespace(&recorder->tasks, waiter->process, tid);
	hold->holder = other_thread(waiter, owner);
	if (owner == waiter)
		hold->flags |= SAMPLE_HELD_BY_WAITER;
	else if (owner ? thread_has_exited(owner) &&
				 owner->row.end_ns + GONE_AFTER_NS < hold->to_ns :
			 has_ceased(recorder->options.host, waiter->process, tid))
		hold->flags |= SAMPLE_HOLDER_GONE;
}

void holds_add(struct recorder *recorder, struct thread *thread, const struct raw_hold *raw,
	       uint64_t from_ns, uint64_t to_ns)
{
	struct lock_hold hold = { from_ns, to_ns };
	hold.flags = raw->owner_tid || raw->releaser_tid ? 0 : SAMPLE_HOLD_GOES_ON;
	name_owner(recorder, thread, raw->owner_tid, &hold);
	if (raw->releaser_tid) {
		hold.flags = 0;
		uint32_t releaser =
			other_thread(thread, tasks_find(&recorder->tasks, raw->releaser_tid));
		/* They differ where the last holder was late with its wake-up. */
		hold.holder = !raw->owner_tid || hold.holder == releaser ? releaser : 0;
	}
	vector_push(&thread->holds, hold);
}

void holds_add_owner(struct recorder *recorder, struct thread *thread, uint32_t owner_tid,
		     uint64_t time_ns, bool again)
{
	struct lock_hold hold = { elapsed_ns(READING_NS, time_ns), time_ns + READING_NS,
				  .lock = thread->site.lock };
	name_owner(recorder, thread, owner_tid, &hold);
	struct lock_hold *last = thread->holds.count ? vector_last(&thread->holds) : NULL;
	bool agrees = again && last && last->lock == hold.lock && last->holder == hold.holder &&
		      last->flags == hold.flags;
	if (agrees && hold.from_ns <= last->to_ns + 2 * READING_REACH_NS) {
		last->to_ns = MAX(last->to_ns, hold.to_ns);
		return;
	}
	/* In a long gap it had time to let go, do something else, and take the lock again. */
	if (agrees)
		vector_push(&thread->holds,
			    { last->to_ns, hold.from_ns, hold.holder, hold.lock,
			      hold.flags | (hold.holder ? SAMPLE_HOLDER_ASSUMED : 0) });
	if (hold.lock)
		vector_push(&thread->holds, hold);
}

static int compare_ends(const void *left, const void *right)
{
	const struct lock_hold *a = left, *b = right;
	return COMPARE(a->to_ns, b->to_ns) ?: COMPARE(b->from_ns, a->from_ns);
}

static void add_earlier(struct lock_holds *pieces, struct lock_hold piece)
{
	struct lock_hold *later = pieces->count ? vector_last(pieces) : NULL;
	if (piece.from_ns >= piece.to_ns)
		return;
	if (later && later->holder == piece.holder && later->flags == piece.flags)
		later->from_ns = piece.from_ns;
	else
		vector_push(pieces, piece);
}

/* Each reading in turn reaches out from its place, as far as halfway to its neighbours. */
static void add_reach(const struct lock_holds *holds, uint32_t lock, struct lock_holds *out)
{
	vector_for_each(hold, holds) {
		if (hold->lock && hold->lock != lock)
			continue;
		struct lock_hold before = *hold, after = *hold;
		before.flags = after.flags =
			hold->flags | (hold->holder ? SAMPLE_HOLDER_ASSUMED : 0);
		before.to_ns = hold->from_ns;
		before.from_ns = elapsed_ns(READING_REACH_NS, hold->from_ns);
		after.from_ns = hold->to_ns;
		after.to_ns = hold->to_ns + READING_REACH_NS;
		struct lock_hold *last = out->count ? vector_last(out) : NULL;
		if (hold->lock && last && last->to_ns > before.from_ns)
			last->to_ns = before.from_ns = (last->from_ns + before.to_ns) / 2;
		if (hold->lock)
			vector_push(out, before);
		vector_push(out, *hold);
		if (hold->lock)
			vector_push(out, after);
	}
}

/* Latest first and without gaps. Where readers overlap, the one that stayed longest is to blame. */
static void cut_into_pieces(const struct lock_holds *known, const struct sample *wait,
			    struct lock_holds *pieces)
{
	AUTO(vector_deinit) struct lock_holds holds = { 0 };
	add_reach(known, wait->lock, &holds);
	vector_sort(&holds, compare_ends);
	uint64_t reached_ns = sample_end_ns(wait);
	for (size_t i = holds.count; i-- > 0 && holds.items[i].to_ns > wait->time_ns;) {
		struct lock_hold hold = holds.items[i];
		hold.from_ns = MAX(hold.from_ns, wait->time_ns);
		hold.to_ns = MIN(hold.to_ns, reached_ns);
		if (hold.from_ns >= hold.to_ns)
			continue;
		add_earlier(pieces, (struct lock_hold){ hold.to_ns, reached_ns });
		add_earlier(pieces, hold);
		reached_ns = hold.from_ns;
	}
	add_earlier(pieces, (struct lock_hold){ wait->time_ns, reached_ns });
}

void holds_write_wait(struct recorder *recorder, struct thread *thread, const struct sample *wait)
{
	struct profile_writer *writer = recorder->options.writer;
	if (wait->state == STATE_RUNNABLE) {
		gauges_write_runnable(recorder, thread, wait);
		return;
	}
	/* The names on its stack may yet show a bare futex to be a lock. */
	bool may_be_held = wait_reason_is_lock(wait->reason) || wait->reason == REASON_FUTEX;
	AUTO(vector_deinit) struct lock_holds global = { 0 };
	bool is_global = languages_find_holds(&recorder->stacks.languages, thread, wait, &global);
	if (thread->site.is_managed && wait->lock && wait->reason == REASON_MUTEX &&
	    recorder->options.source->wakers) {
		releases_explain(&recorder->releases, wait, &global);
		is_global = true;
	}
	const struct lock_holds *holds = is_global ? &global : &thread->holds;
	if (!wait->lock || !may_be_held || !holds->count || !wait->duration_ns) {
		profile_add_sample(writer, wait);
		return;
	}
	AUTO(vector_deinit) struct lock_holds pieces = { 0 };
	cut_into_pieces(holds, wait, &pieces);

	double weight_per_ns = (double)wait->weight / (double)wait->duration_ns;
	uint64_t weight_left = wait->weight;
	while (pieces.count--) {
		const struct lock_hold *piece = &pieces.items[pieces.count];
		struct sample sample = *wait;
		sample.time_ns = piece->from_ns;
		sample.duration_ns = piece->to_ns - piece->from_ns;
		sample.earlier_ns += piece->from_ns - wait->time_ns;
		sample.busy_ns = sample.earlier_ns ? 0 : wait->busy_ns;
		sample.holder = piece->holder;
		sample.weight = weight_left;
		if (pieces.count) {
			sample.weight = MIN(whole_part(weight_per_ns * (double)sample.duration_ns),
					    weight_left);
			sample.flags = (wait->flags & (SAMPLE_ESTIMATED | SAMPLE_TIMED)) |
				       SAMPLE_UNFINISHED;
			sample.waker = 0;
		} else if (wait->flags & SAMPLE_UNFINISHED) {
			sample.flags |= piece->flags;
		}
		sample.flags |= piece->flags & (SAMPLE_HOLDER_ASSUMED | NEVER_RELEASED);
		weight_left -= sample.weight;
		profile_add_sample(writer, &sample);
	}
}

void holds_forget_before(struct thread *thread, uint64_t time_ns)
{
	struct lock_holds *holds = &thread->holds;
	size_t kept = 0;
	/* The next reading may agree with the last one, and so extend it. */
	vector_for_each(hold, holds)
		if (hold->to_ns + (hold->lock ? READING_REACH_NS : 0) > time_ns ||
		    (hold == vector_last(holds) && hold->lock))
			holds->items[kept++] = *hold;
	holds->count = kept;
}
