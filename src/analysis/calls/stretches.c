#include "analysis/calls/stretches.h"

#include <assert.h>

#include "base/clock.h"

/* A thread that waited for work less often than this is not in a loop. */
#define LOOP_WAITS_LEAST 5
/* A wait is rare if the commonest of its thread is this many times as common. */
#define RARITY 10

struct thread_loop {
	uint32_t set; /* plus 1; 0 for a thread that has no loop */
	const struct group *wait; /* only while loops are being found */
	double most_waits;
	uint32_t depth, function;
	uint8_t reason;
};

static uint64_t wait_key(uint32_t thread, uint32_t stack, uint8_t reason)
{
	static_assert(PROFILE_THREADS_MAX < 1 << 24, "a thread leaves room for a reason");
	return key_pair(thread << 8 | reason, stack);
}

static bool is_never_for_work(enum wait_reason reason)
{
	return wait_reason_is_lock(reason) || reason == REASON_DISK || reason == REASON_PAGE_FAULT;
}

static bool may_be_loop(const struct group *group)
{
	return group->state == STATE_BLOCKED && !is_never_for_work(group->reason) &&
	       group->reason != REASON_OTHER && group->reason != REASON_STOPPED;
}

/* In the program's own functions. 0 where the stack is not whole. */
static uint32_t depth_of(const struct query *query, uint32_t stack, struct call_list *calls)
{
	if (query->profile->stacks.items[stack].end != STACK_WHOLE)
		return 0;
	stack_calls(&query->functions, stack, calls);
	uint32_t depth = 0;
	vector_for_each(call, calls)
		depth += !function_is_runtime(&query->functions.items[call->function]);
	return depth;
}

/* Among a thread's common waits: one that something can end, and the nearest to the root. */
static bool is_better_loop(const struct thread_loop *loop, const struct group *group,
			   uint32_t depth)
{
	if (!loop->wait)
		return true;
	int order = COMPARE(group->reason != REASON_SLEEP, loop->reason != REASON_SLEEP) ?:
			    COMPARE(loop->depth - 1, depth - 1)				 ?:
			    COMPARE(group->weight, loop->wait->weight);
	return order > 0;
}

/*
 * In doubt a wait is for work, which at worst hides a stall. But a sleep below the loop is a part
 * of the work, and an event loop does not get its work by blocking on one descriptor or child.
 */
static bool is_inner_wait(const struct thread_loop *loop, const struct group *group, uint32_t depth)
{
	if (!loop->depth || depth <= loop->depth)
		return false;
	if (group->reason == REASON_SLEEP)
		return loop->reason != REASON_SLEEP ||
		       group->waits.blocked * RARITY < loop->wait->waits.blocked;
	return loop->reason == REASON_POLL &&
	       (group->reason == REASON_SOCKET || group->reason == REASON_PIPE ||
		group->reason == REASON_CHILD || group->reason == REASON_JOIN);
}

static void name_loops(struct loops *loops, const struct query *waits, struct call_sets *sets)
{
	const struct profile *profile = waits->profile;
	AUTO(index_map_deinit) struct index_map known = { 0 };
	for (size_t i = 1; i < profile->threads.count; i++) {
		struct thread_loop *loop = &loops->of_thread[i];
		const struct group *wait = TAKE(loop->wait);
		if (!wait)
			continue;
		const struct profile_thread *thread = &profile->threads.items[i];
		uint32_t function = loop->function =
			stack_site(&waits->functions, wait->stack).function;
		/* Many programs share a library's loop, and need not be alike. */
		uint32_t key[] = { function, loop->reason,
				   profile->threads.items[thread->process].name };
		uint32_t *set = index_map_insert(&known, hash_bytes(key, sizeof(key)), NULL);
		if (!*set) {
			vector_push(sets, { profile_string(profile, thread->name),
					    waits->functions.items[function].name, TIMED_STRETCH });
			*set = (uint32_t)sets->count;
		}
		loop->set = *set;
	}
}

DEFINE_MAP(count_map, uint64_t, double);

/* Gives each group the count of all waits at its place, whose kernel frames may differ. */
static void count_by_place(const struct query *waits, struct group_list *groups)
{
	AUTO(count_map_deinit) struct count_map counts = { 0 };
	for (int pass = 0; pass < 2; pass++)
		vector_for_each(group, groups) {
			uint32_t place = stack_user_part(&waits->functions, group->stack);
			double *count = count_map_insert(
				&counts, wait_key(group->thread, place, group->reason), NULL);
			if (pass == 0)
				*count += group->waits.blocked;
			else
				group->waits.blocked = *count;
		}
}

void loops_init(struct loops *loops, const struct query *waits, struct call_sets *sets)
{
	loops->of_thread = mem_alloc(waits->profile->threads.count, sizeof(*loops->of_thread));
	AUTO(vector_deinit) struct group_list groups;
	query_gather(waits, (struct grouping){ .blocked_thread = true }, &groups);
	count_by_place(waits, &groups);
	vector_for_each(group, &groups) {
		struct thread_loop *loop = &loops->of_thread[group->thread];
		if (may_be_loop(group))
			loop->most_waits = MAX(loop->most_waits, group->waits.blocked);
	}

	AUTO(vector_deinit) struct call_list calls = { 0 };
	vector_for_each(group, &groups) {
		struct thread_loop *loop = &loops->of_thread[group->thread];
		if (!may_be_loop(group) || group->waits.blocked < LOOP_WAITS_LEAST ||
		    group->waits.blocked * RARITY < loop->most_waits)
			continue;
		uint32_t depth = depth_of(waits, group->stack, &calls);
		if (is_better_loop(loop, group, depth))
			*loop = (struct thread_loop){ 0, group, loop->most_waits, depth,
						      .reason = group->reason };
	}
	vector_for_each(group, &groups) {
		const struct thread_loop *loop = &loops->of_thread[group->thread];
		if (loop->wait && may_be_loop(group) &&
		    is_inner_wait(loop, group, depth_of(waits, group->stack, &calls)))
			index_map_insert(&loops->inner_waits,
					 wait_key(group->thread, group->stack, group->reason),
					 NULL);
	}
	name_loops(loops, waits, sets);
}

void loops_deinit(struct loops *loops)
{
	free(loops->of_thread);
	index_map_deinit(&loops->inner_waits);
}

/* One thread, as its waits are read. */
struct progress {
	uint64_t wait_end_ns; /* of the latest wait, as far as its pieces have been read */
	struct timed_call open; /* the stretch that this wait is a part of, if `count` is not 0 */
	bool in_loop; /* the program's start is over */
};

struct walk {
	const struct loops *loops;
	struct progress *threads;
	call_visitor *visit;
	void *context;
};

static void emit(const struct walk *walk, struct timed_call *stretch, uint64_t end_ns)
{
	stretch->duration_ns = elapsed_ns(stretch->start_ns, end_ns);
	if (stretch->count > 0)
		walk->visit(walk->context, stretch);
	stretch->count = 0;
}

static void begin_wait(const struct walk *walk, const struct sample *wait)
{
	const struct thread_loop *loop = &walk->loops->of_thread[wait->thread];
	struct progress *thread = &walk->threads[wait->thread];
	struct timed_call stretch = {
		.start_ns = elapsed_ns(wait->busy_ns, wait->time_ns),
		.count = MAX((double)wait->weight / (double)MAX(wait->duration_ns, 1), 1),
		.set = loop->set - 1,
		.thread = wait->thread,
	};
	/* The perf method writes the short waits that it could not look at late. */
	if (wait->time_ns < thread->wait_end_ns) {
		emit(walk, &stretch, wait->time_ns);
		return;
	}
	if (thread->open.count > 0 && stretch.start_ns == thread->wait_end_ns) {
		stretch.start_ns = thread->open.start_ns;
		stretch.count = thread->open.count;
	} else {
		emit(walk, &thread->open, thread->wait_end_ns);
	}
	thread->wait_end_ns = sample_end_ns(wait);
	thread->open = stretch;
	if (!is_never_for_work(wait->reason) &&
	    !index_map_find(&walk->loops->inner_waits,
			    wait_key(wait->thread, wait->stack, wait->reason)))
		emit(walk, &thread->open, wait->time_ns);
}

void stretches_visit(const struct loops *loops, const struct query *waits, call_visitor *visit,
		     void *context)
{
	AUTO(mem_free) struct progress *threads =
		mem_alloc(waits->profile->threads.count, sizeof(*threads));
	const struct walk walk = { loops, threads, visit, context };
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, waits);
	for (const struct sample *wait; (wait = query_reader_next(&reader));) {
		const struct thread_loop *loop = &loops->of_thread[wait->thread];
		struct progress *thread = &threads[wait->thread];
		if (!loop->set)
			continue;
		if (!thread->in_loop)
			thread->in_loop = wait->reason == loop->reason &&
					  stack_site(&waits->functions, wait->stack).function ==
						  loop->function;
		else if (wait->busy_ns)
			begin_wait(&walk, wait);
		else if (wait->time_ns == thread->wait_end_ns)
			thread->wait_end_ns = sample_end_ns(wait);
	}
}
