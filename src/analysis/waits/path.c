#include "analysis/waits/path.h"

#include "analysis/waits/path_names.h"
#include "analysis/waits/thread_spans.h"
#include "base/clock.h"
#include "base/search.h"
#include "base/text.h"

/* How soon after an exit a wait of another kind must end for the exit to count as its cause. */
#define EXIT_TO_WAKE_NS (5 * NS_PER_MS)
/* Records that contradict each other could pass the path round in a circle. */
#define JUMPS_IN_PLACE_MAX 64

/* A thread's exit, filed under a process that may be waiting for it. */
struct exit_record {
	uint32_t waiting_process, thread;
	uint64_t time_ns;
};

struct walker {
	const struct query *query;
	const struct profile *profile;
	struct time_ranges windows; /* those that the walk has not left yet */
	struct thread_spans waits; /* that touch the last of them */
	VECTOR(struct exit_record) exits;
	struct index_map threaded; /* the processes that had more than one thread */
	struct path *path; /* its steps are latest first until the walk ends */
	uint32_t thread;
	uint64_t time_ns;
	uint64_t resumed_ns; /* when the current thread next ran: its wake-up was no later */
	uint64_t jumped_ns;
	unsigned int jumps_in_place;
	bool came_by_guess; /* no step has been taken since the walk guessed at this thread */
	bool thread_acted; /* the walk came to this thread because it woke or created another */
};

static void walker_deinit(struct walker *walker)
{
	vector_deinit(&walker->windows);
	vector_deinit(&walker->waits);
	vector_deinit(&walker->exits);
	index_map_deinit(&walker->threaded);
}

static int compare_exits(const void *left, const void *right)
{
	const struct exit_record *a = left, *b = right;
	return COMPARE(a->waiting_process, b->waiting_process) ?: COMPARE(a->time_ns, b->time_ns);
}

/* Waits whose times are estimates can overlap, and one inside another would hide its rest. */
static void remove_overlaps(struct thread_spans *waits)
{
	size_t kept = 0;
	vector_for_each(wait, waits) {
		const struct thread_span *before = kept ? &waits->items[kept - 1] : NULL;
		if (before && before->thread == wait->thread && wait->start_ns < before->end_ns) {
			if (wait->end_ns <= before->end_ns)
				continue;
			wait->weight -= MIN(wait->weight, before->end_ns - wait->start_ns);
			wait->start_ns = before->end_ns;
		}
		waits->items[kept++] = *wait;
	}
	waits->count = kept;
}

static void gather_waits(struct walker *walker)
{
	struct time_range window = *vector_last(&walker->windows);
	walker->waits.count = 0;
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init_window(&reader, walker->query, window);
	for (const struct sample *sample; (sample = query_reader_next(&reader));)
		if (sample->duration_ns &&
		    time_range_touches(window, sample->time_ns, sample_end_ns(sample)))
			thread_spans_add(&walker->waits, sample);
	thread_spans_sort(&walker->waits);
	remove_overlaps(&walker->waits);
}

/* Makes the last window the one that holds the moment before `time_ns`. Says whether it changed. */
static bool leave_windows(struct walker *walker, uint64_t time_ns)
{
	size_t before = walker->windows.count;
	while (walker->windows.count > 1 && vector_last(&walker->windows)->from_ns >= time_ns)
		walker->windows.count--;
	return walker->windows.count < before;
}

/* The last wait that the current thread began before the current time, or NULL. */
static const struct thread_span *last_wait(struct walker *walker)
{
	uint64_t born_ns = walker->profile->threads.items[walker->thread].start_ns;
	for (uint64_t time_ns = walker->time_ns;;) {
		if (leave_windows(walker, time_ns))
			gather_waits(walker);
		size_t after = thread_spans_search(&walker->waits, walker->thread, walker->time_ns);
		if (after && walker->waits.items[after - 1].thread == walker->thread)
			return &walker->waits.items[after - 1];
		time_ns = vector_last(&walker->windows)->from_ns;
		if (time_ns <= MAX(born_ns, walker->path->start_ns))
			return NULL;
	}
}

static void gather_exits(struct walker *walker)
{
	const struct profile_thread *threads = walker->profile->threads.items;
	for (uint32_t i = 1; i < walker->profile->threads.count; i++) {
		uint32_t process = threads[i].process;
		if (process != i)
			index_map_insert(&walker->threaded, process, NULL);
		if (threads[i].flags & THREAD_EXITED)
			vector_push(&walker->exits,
				    { process == i ? threads[threads[i].parent].process : process,
				      i, threads[i].end_ns });
	}
	vector_sort(&walker->exits, compare_exits);
}

/*
 * The last exit, up to `time_ns`, of a thread or child of `process` that the walk has not passed.
 */
static const struct exit_record *last_exit(const struct walker *walker, uint32_t process,
					   uint64_t time_ns)
{
	struct exit_record key = { process, 0, time_ns };
	size_t after = COUNT_LEADING(i, walker->exits.count,
				     compare_exits(&walker->exits.items[i], &key) <= 0);
	while (after && walker->exits.items[after - 1].waiting_process == process) {
		const struct exit_record *found = &walker->exits.items[--after];
		if (walker->profile->threads.items[found->thread].start_ns < walker->time_ns)
			return found;
	}
	return NULL;
}

/* Extends the path back to `from_ns` with a step of the current thread. */
static void step_back(struct walker *walker, uint64_t from_ns, struct path_step step)
{
	struct path *path = walker->path;
	from_ns = MAX(from_ns, path->start_ns);
	if (from_ns >= walker->time_ns)
		return;
	step.thread = walker->thread;
	step.approximate |= walker->came_by_guess;
	walker->came_by_guess = false;
	step.start_ns = from_ns;
	step.duration_ns = walker->time_ns - from_ns;
	walker->time_ns = from_ns;

	struct path_step *later = path->count ? vector_last(path) : NULL;
	if (later && later->thread == step.thread && later->reason == step.reason &&
	    later->function == step.function && later->labels == step.labels &&
	    later->lock == step.lock && later->unfollowed == step.unfollowed &&
	    later->approximate == step.approximate) {
		later->start_ns = from_ns;
		later->duration_ns += step.duration_ns;
	} else {
		vector_push(path, step);
	}
}

static bool is_thinned(const struct thread_span *wait)
{
	return wait->weight > (wait->end_ns - wait->start_ns) * 5 / 4;
}

static void step_back_waiting(struct walker *walker, const struct thread_span *wait,
			      uint64_t from_ns, enum path_stop unfollowed)
{
	step_back(walker, from_ns,
		  (struct path_step){
			  .state = wait->state,
			  .reason = wait->reason,
			  .labels = wait->labels,
			  .lock = wait->lock,
			  .function = stack_site(&walker->query->functions, wait->stack).function,
			  .approximate = is_thinned(wait),
			  .unfollowed = unfollowed,
		  });
}

static bool awaits_a_thread(const struct thread_span *wait)
{
	if (wait->state != STATE_BLOCKED || (wait->flags & SAMPLE_WOKEN_BY_INTERRUPT))
		return false;
	return wait->reason != REASON_SLEEP && wait->reason != REASON_DISK &&
	       wait->reason != REASON_PAGE_FAULT && wait->reason != REASON_TERMINAL;
}

/* The step that the walk has just taken through the rest of this wait, or NULL. */
static const struct path_step *later_piece(const struct walker *walker,
					   const struct thread_span *wait)
{
	const struct path_step *later = walker->path->count ? vector_last(walker->path) : NULL;
	return (wait->flags & SAMPLE_UNFINISHED) && later && later->thread == wait->thread &&
			       later->reason == wait->reason ?
		       later :
		       NULL;
}

static enum path_stop why_unfollowed(const struct walker *walker, const struct thread_span *wait)
{
	if (!awaits_a_thread(wait))
		return PATH_FOLLOWED;
	const struct path_step *later = later_piece(walker, wait);
	if (later)
		return later->unfollowed;
	const struct profile *profile = walker->profile;
	if (wait->flags & SAMPLE_UNFINISHED) {
		bool lives_on = !(profile->threads.items[wait->thread].flags & THREAD_EXITED);
		return lives_on && wait->end_ns + EXIT_TO_WAKE_NS >= profile->recording.end_ns ?
			       PATH_NEVER_WOKEN :
			       PATH_WAKER_UNSEEN;
	}
	return wait->flags & SAMPLE_WOKEN_FROM_OUTSIDE ? PATH_WAKER_OUTSIDE : PATH_WAKER_UNSEEN;
}

/* Without wakers: the thread or the child whose exit ended a wait, or 0; and when it did. */
static uint32_t ended_by_exit(const struct walker *walker, const struct thread_span *wait,
			      uint64_t *time_ns)
{
	const struct profile_thread *threads = walker->profile->threads.items;
	/* Where a wait's end was inferred, the exit may lie a little beyond it. */
	uint64_t latest_ns =
		MAX(walker->resumed_ns,
		    wait->flags & SAMPLE_ESTIMATED ? wait->end_ns + EXIT_TO_WAKE_NS : 0);
	const struct exit_record *last =
		last_exit(walker, threads[wait->thread].process, latest_ns);
	uint32_t gone = wait->holder ?: last ? last->thread : 0;
	uint64_t exit_ns = threads[gone].end_ns;
	if (!gone || gone == wait->thread || !(threads[gone].flags & THREAD_EXITED) ||
	    exit_ns < wait->start_ns || exit_ns > latest_ns + EXIT_TO_WAKE_NS)
		return 0;
	if ((threads[gone].process == gone) == (wait->reason == REASON_JOIN))
		return 0;
	*time_ns = exit_ns;
	if (wait->reason == REASON_CHILD || wait->reason == REASON_JOIN)
		return gone;
	/* A child's exit also closes its pipes, and sends a signal. */
	uint64_t prompt_ns = MAX(EXIT_TO_WAKE_NS, (wait->end_ns - wait->start_ns) / 16);
	bool may_end_it = wait->reason == REASON_PIPE || wait->reason == REASON_POLL ||
			  wait->reason == REASON_SIGNAL;
	return may_end_it && elapsed_ns(exit_ns, wait->end_ns) < prompt_ns ? gone : 0;
}

/* Without wakers: the process at the other end, unless it has several threads to choose from. */
static uint32_t ended_by_peer(const struct walker *walker, const struct thread_span *wait,
			      uint64_t *time_ns)
{
	const struct profile_thread *peer = &walker->profile->threads.items[wait->holder];
	if (wait->holder == wait->thread || index_map_find(&walker->threaded, wait->holder) ||
	    peer->end_ns < wait->start_ns)
		return 0;
	*time_ns = MIN(*time_ns, peer->end_ns);
	return wait->holder;
}

/* The thread that ended a wait, or 0; and when it did. */
static uint32_t ended_by(const struct walker *walker, const struct thread_span *wait,
			 uint64_t *time_ns)
{
	/* An estimated end may lie beyond what the thread did next, such as to start a child. */
	bool is_over = wait->end_ns <= walker->time_ns ||
		       ((wait->flags & SAMPLE_ESTIMATED) && walker->thread_acted);
	*time_ns = MIN(wait->end_ns, walker->time_ns);
	if (!awaits_a_thread(wait) && !wait->waker)
		return 0;
	if ((wait->flags & (SAMPLE_UNFINISHED | SAMPLE_WOKEN_BY_INTERRUPT)) || !is_over)
		return 0;
	if (wait->waker || (walker->profile->recording.flags & RECORDING_WAKERS))
		return wait->waker;
	if (wait_reason_has_peer(wait->reason) && wait->holder)
		return ended_by_peer(walker, wait, time_ns);
	return wait_reason_is_lock(wait->reason) ? wait->holder :
						   ended_by_exit(walker, wait, time_ns);
}

/* Where the time in the run queue is an estimate, it may seem to begin before the wake-up. */
static void postpone_wake(struct walker *walker, uint64_t woken_ns)
{
	struct path *path = walker->path;
	struct path_step *queued = path->count ? vector_last(path) : NULL;
	if (!queued || queued->state != STATE_RUNNABLE || queued->thread != walker->thread)
		return;
	uint64_t early_ns = MIN(elapsed_ns(walker->time_ns, woken_ns), queued->duration_ns);
	queued->start_ns += early_ns;
	queued->duration_ns -= early_ns;
	walker->time_ns += early_ns;
	path->count -= !queued->duration_ns;
}

/* Polling shows that a process has a new thread, but not which of its threads started it. */
static bool is_creator_guessed(const struct profile *profile, uint32_t created)
{
	const struct profile_thread *threads = profile->threads.items, *thread = &threads[created];
	if (thread->process == created || !profile_was_polled(profile))
		return false;
	for (uint32_t i = created; i-- > thread->process;)
		if (i != thread->parent && threads[i].process == thread->process)
			return true;
	return false;
}

/* Takes the path back through one wait of the current thread, or to its start. */
static bool walk_once(struct walker *walker)
{
	const struct profile_thread *thread = &walker->profile->threads.items[walker->thread];
	const struct thread_span *wait = last_wait(walker);
	if (!wait) {
		step_back(walker, thread->start_ns, (struct path_step){ .state = STATE_RUNNING });
		bool has_creator = thread->parent && thread->parent < walker->thread &&
				   !(thread->flags & (THREAD_LAUNCHED | THREAD_PREEXISTING));
		walker->came_by_guess |= is_creator_guessed(walker->profile, walker->thread);
		walker->thread = has_creator ? thread->parent : walker->thread;
		walker->resumed_ns = walker->time_ns;
		walker->thread_acted = true;
		return has_creator;
	}

	bool ran = wait->end_ns < walker->time_ns;
	step_back(walker, wait->end_ns,
		  (struct path_step){ .state = STATE_RUNNING, .approximate = is_thinned(wait) });
	if (ran)
		walker->resumed_ns = walker->time_ns;

	uint64_t woken_ns;
	uint32_t waker = ended_by(walker, wait, &woken_ns);
	bool in_place = walker->time_ns == walker->jumped_ns;
	if (waker && (!in_place || walker->jumps_in_place++ < JUMPS_IN_PLACE_MAX)) {
		postpone_wake(walker, woken_ns);
		step_back_waiting(walker, wait, woken_ns, PATH_FOLLOWED);
		walker->jumps_in_place = in_place ? walker->jumps_in_place : 0;
		walker->jumped_ns = walker->resumed_ns = walker->time_ns;
		/* The lock may have changed hands again since its owner was read. */
		walker->came_by_guess |= !wait->waker && wait_reason_is_lock(wait->reason);
		walker->thread = waker;
		walker->thread_acted = true;
	} else {
		step_back_waiting(walker, wait, wait->start_ns, why_unfollowed(walker, wait));
	}
	return true;
}

static uint32_t last_thread(const struct query *query, uint64_t to_ns)
{
	const struct profile *profile = query->profile;
	AUTO(mem_free) uint64_t *running_ns = mem_alloc(profile->threads.count, sizeof(uint64_t));
	vector_for_each(interval, &profile->intervals)
		running_ns[interval->thread] += interval->running_ns;

	uint32_t best = 0;
	uint64_t best_end_ns = 0;
	for (uint32_t i = 1; i < profile->threads.count; i++) {
		const struct profile_thread *thread = &profile->threads.items[i];
		if (!query_has_thread(query, i) || thread->start_ns >= to_ns ||
		    (thread->flags & THREAD_IDLE))
			continue;
		if ((thread->flags & THREAD_LAUNCHED) &&
		    thread->end_ns > query->filter.time.from_ns)
			return i;
		uint64_t end_ns = MIN(thread->end_ns, to_ns);
		if (!best || end_ns > best_end_ns ||
		    (end_ns == best_end_ns && running_ns[i] > running_ns[best])) {
			best = i;
			best_end_ns = end_ns;
		}
	}
	return best;
}

struct error *path_find(const struct query *query, struct path *out)
{
	const struct profile *profile = query->profile;
	if (!(profile->recording.flags & RECORDING_WAITS))
		return error_advise(error_create("this recording has no waits, so no path"),
				    "record again with hotwait, without --no-waits");
	uint64_t to_ns = query->filter.time.to_ns ?: UINT64_MAX;
	uint32_t last = last_thread(query, to_ns);
	if (!last)
		return error_create("no thread of this recording passes the filters");
	AUTO(query_release) struct query *everything = NULL;
	TRY(query_create_everything(query, &everything));

	*out = (struct path){ .start_ns = query->filter.time.from_ns };
	AUTO(walker_deinit) struct walker walker = {
		.query = everything,
		.profile = profile,
		.path = out,
		.thread = last,
		.time_ns = MIN(profile->threads.items[last].end_ns, to_ns),
	};
	uint64_t end_ns = walker.resumed_ns = walker.time_ns;
	profile_windows(profile, &walker.windows);
	leave_windows(&walker, walker.time_ns);
	gather_waits(&walker);
	gather_exits(&walker);
	while (walker.time_ns > out->start_ns && walk_once(&walker))
		;
	out->start_ns = walker.time_ns;
	out->wall_ns = end_ns - walker.time_ns;

	for (size_t i = 0; i < out->count / 2; i++) {
		struct path_step step = out->items[i];
		out->items[i] = out->items[out->count - 1 - i];
		out->items[out->count - 1 - i] = step;
	}
	path_name_steps(everything, out);
	vector_for_each(step, out) {
		out->state_ns[step->state] += step->duration_ns;
		out->approximate_ns += step->approximate ? step->duration_ns : 0;
		out->unfollowed_ns += step->unfollowed ? step->duration_ns : 0;
		out->stopped_ns[step->unfollowed] += step->duration_ns;
	}
	return NULL;
}
