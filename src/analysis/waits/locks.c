/* Goes through the waits for each lock: where they were, and what their holders did meanwhile. */
#include "analysis/waits/locks.h"

#include <math.h>

#include "analysis/waits/hold_log.h"
#include "analysis/waits/holders.h"
#include "analysis/waits/late_holders.h"
#include "base/statistics.h"

enum role { ROLE_WAITER, ROLE_KERNEL_CALLER, ROLE_HOLDER, ROLE_ASSUMED_HOLDER };

#define NO_SITE UINT32_MAX

/* A lock, or one of its sites. */
struct party {
	uint32_t lock, site;
};

struct stack_key {
	struct party party;
	uint32_t path;
	uint16_t role;
	uint8_t reason;
	bool unknown;
};

struct site_key {
	uint32_t lock, function, line;
};

DEFINE_MAP(stack_key_map, struct stack_key, uint32_t);
DEFINE_MAP(site_key_map, struct site_key, uint32_t);

struct site_tally {
	struct party party;
	struct lock_stacks assumed;
};

struct finder {
	const struct query *query;
	struct lock_list *list;
	double *waits; /* beside the list's items */
	VECTOR(struct site_tally) sites;
	struct site_key_map sites_by_call;
	struct index_map sites_by_stack, holder_threads;
	struct index_map waiters; /* a bit for each thread, by lock and by word of such bits */
	uint32_t *path_of_stack, *user_part_of_stack; /* 0 until it is known */
	struct index_map path_steps;
	struct stack_key_map stacks;
	struct id_list unknown_stacks; /* for path_of() */
	struct hold_edges edges;
	struct late_holders late_holders;
};

static void finder_deinit(struct finder *finder)
{
	free(finder->waits);
	vector_for_each(site, &finder->sites)
		vector_deinit(&site->assumed);
	vector_deinit(&finder->sites);
	site_key_map_deinit(&finder->sites_by_call);
	index_map_deinit(&finder->sites_by_stack);
	index_map_deinit(&finder->holder_threads);
	index_map_deinit(&finder->waiters);
	free(finder->path_of_stack);
	free(finder->user_part_of_stack);
	index_map_deinit(&finder->path_steps);
	stack_key_map_deinit(&finder->stacks);
	vector_deinit(&finder->unknown_stacks);
	vector_deinit(&finder->edges);
	late_holders_deinit(&finder->late_holders);
}

static uint32_t extend_path(struct finder *finder, uint32_t path, uint32_t function)
{
	uint32_t *step = index_map_insert(&finder->path_steps, key_pair(path, function), NULL);
	if (!*step)
		*step = (uint32_t)index_map_count(&finder->path_steps);
	return *step;
}

/* A number that is the same for stacks that show the same functions. Callers' are reused. */
static uint32_t path_of(struct finder *finder, uint32_t stack)
{
	const struct profile_stack *stacks = finder->query->profile->stacks.items;
	struct id_list *unknown = &finder->unknown_stacks;
	for (; stack >= STACK_ROOTS && !finder->path_of_stack[stack]; stack = stacks[stack].parent)
		vector_push(unknown, stack);
	uint32_t path = finder->path_of_stack[stack];
	if (stack < STACK_ROOTS && stack_end_is_truncated(stacks[stack].end))
		path = extend_path(finder, 0, FUNCTION_TRUNCATED);

	while (unknown->count) {
		stack = unknown->items[--unknown->count];
		size_t count;
		const struct call *calls =
			frame_calls(&finder->query->functions, stacks[stack].frame, &count);
		for (size_t i = 0; i < count; i++)
			path = extend_path(finder, path, calls[i].function);
		finder->path_of_stack[stack] = path;
	}
	return path;
}

static uint32_t shown_part(struct finder *finder, uint32_t lock, uint32_t stack)
{
	if (finder->list->items[lock].kind == REASON_KERNEL_LOCK)
		return stack;
	uint32_t *part = &finder->user_part_of_stack[stack];
	return *part = *part ?: stack_user_part(&finder->query->functions, stack);
}

static void add_stack(struct finder *finder, struct lock_stacks *list, struct party party,
		      enum role role, struct lock_stack add)
{
	add.stack = shown_part(finder, party.lock, add.stack);
	bool added;
	struct stack_key key = { party, path_of(finder, add.stack), role, add.reason, add.unknown };
	uint32_t *index = stack_key_map_insert(&finder->stacks, key, &added);
	if (added) {
		*index = (uint32_t)list->count;
		vector_push(list, { add.stack, add.reason, add.unknown });
	}
	struct lock_stack *sum = &list->items[*index];
	sum->ns += add.ns;
	if (add.ns > sum->heaviest_ns) {
		sum->heaviest_ns = add.ns;
		sum->stack = add.stack;
	}
}

/* The index, in the finder's `sites`, of the place where a wait with this stack asks for a lock. */
static uint32_t site_of(struct finder *finder, uint32_t entry, uint32_t stack)
{
	bool added;
	uint32_t *known = index_map_insert(&finder->sites_by_stack, key_pair(entry, stack), &added);
	if (!added)
		return *known;
	struct call call = stack_site(&finder->query->functions, stack);
	uint32_t *index =
		site_key_map_insert(&finder->sites_by_call,
				    (struct site_key){ entry, call.function, call.line }, &added);
	if (added) {
		struct lock_contention *lock = &finder->list->items[entry];
		*index = (uint32_t)finder->sites.count;
		vector_push(&finder->sites, { { entry, (uint32_t)lock->sites.count } });
		vector_push(&lock->sites, { call });
	}
	return *known = *index;
}

static void add_holder_stack(struct finder *finder, struct party party, struct lock_stack add)
{
	struct lock_contention *lock = &finder->list->items[party.lock];
	add_stack(finder, &lock->sites.items[party.site].holders, party, ROLE_HOLDER, add);
	add_stack(finder, &lock->holders, (struct party){ party.lock, NO_SITE }, ROLE_HOLDER, add);
}

/* A thread that waits for the lock itself has let it go, and another has it. */
static bool has_let_go(const struct finder *finder, uint32_t entry, const struct thread_span *span)
{
	return span->state == STATE_BLOCKED &&
	       lock_list_find(finder->list, span->lock, span->reason) ==
		       &finder->list->items[entry];
}

static void add_holder(void *context, uint32_t site, uint32_t holder,
		       const struct thread_span *span, uint64_t ns, bool is_assumed)
{
	struct finder *finder = context;
	struct party party = finder->sites.items[site].party;
	uint32_t named_holder = holder;
	if (span && has_let_go(finder, party.lock, span)) {
		span = NULL;
		holder = 0;
	}
	struct lock_contention *lock = &finder->list->items[party.lock];
	bool added;
	uint32_t *index =
		index_map_insert(&finder->holder_threads, key_pair(party.lock, holder), &added);
	if (added) {
		*index = (uint32_t)lock->holder_threads.count;
		vector_push(&lock->holder_threads, { holder });
	}
	lock->holder_threads.items[*index].ns += ns;

	struct lock_stack add = { .unknown = !holder, .ns = ns };
	if (span)
		add = (struct lock_stack){ span->stack, span->reason, .ns = ns };
	is_assumed = span && (is_assumed ||
			      (span->state == STATE_RUNNABLE && (span->flags & SAMPLE_ESTIMATED)));
	if (finder->list->log)
		hold_log_add(finder->list->log,
			     (struct hold){ party.lock, named_holder, add, is_assumed }, span);
	if (is_assumed)
		add_stack(finder, &finder->sites.items[site].assumed, party, ROLE_ASSUMED_HOLDER,
			  add);
	else
		add_holder_stack(finder, party, add);
}

static void add_wait(struct finder *finder, uint32_t entry, const struct sample *wait)
{
	struct lock_contention *lock = &finder->list->items[entry];
	uint32_t *waiters =
		index_map_insert(&finder->waiters, key_pair(entry, wait->thread / 32), NULL);
	uint32_t bit = 1U << wait->thread % 32;
	lock->threads += !(*waiters & bit);
	if (!(*waiters & bit))
		lock->of_goroutines |= thread_is_goroutine(finder->query->profile, wait->thread);
	*waiters |= bit;
	lock->longest_ns = MAX(lock->longest_ns, wait->earlier_ns + wait->duration_ns);
	if (!wait->earlier_ns && wait->duration_ns)
		finder->waits[entry] += (double)wait->weight / (double)wait->duration_ns;
	add_stack(finder, &lock->waiters, (struct party){ entry, NO_SITE }, ROLE_WAITER,
		  (struct lock_stack){ wait->stack, .ns = wait->weight });
}

/* A sample counts in the window where it begins, and gives its edges to each that it touches. */
static void add_sample(struct finder *finder, struct time_range window, uint32_t entry,
		       const struct sample *sample)
{
	struct lock_contention *lock = &finder->list->items[entry];
	bool begins_here = time_range_touches(window, sample->time_ns, sample->time_ns);
	if (sample->state == STATE_RUNNING) {
		if (begins_here && sample->event == finder->query->event)
			add_stack(finder, &lock->kernel_callers, (struct party){ entry, NO_SITE },
				  ROLE_KERNEL_CALLER,
				  (struct lock_stack){ sample->stack, .ns = sample->weight });
		return;
	}
	if (begins_here)
		add_wait(finder, entry, sample);
	if (!wait_reason_is_lock(lock->kind))
		return;
	uint32_t site = site_of(finder, entry, sample->stack);
	uint32_t holder = late_holders_find(&finder->late_holders, sample);
	if (holder && sample->duration_ns)
		hold_edges_add(&finder->edges, window, site, holder, sample);
	else if (begins_here)
		add_holder(finder, site, 0, NULL, sample->weight, false);
}

static void add_window(struct finder *finder, const struct query *everything,
		       struct time_range window)
{
	finder->edges.count = 0;
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init_window(&reader, finder->query, window);
	for (const struct sample *sample; (sample = query_reader_next(&reader));) {
		const struct lock_contention *lock =
			lock_list_find(finder->list, sample->lock, sample->reason);
		if (lock)
			add_sample(finder, window, (uint32_t)(lock - finder->list->items), sample);
	}
	holders_visit(everything, window, &finder->edges, add_holder, finder);
}

static bool was_seen_held(struct finder *finder, uint32_t lock, uint32_t stack, uint8_t reason)
{
	struct stack_key key = { { lock, NO_SITE }, path_of(finder, stack), ROLE_HOLDER, reason };
	return stack_key_map_find(&finder->stacks, key);
}

/*
 * Between readings of a lock, its holder may be in code from before it took the lock or after it
 * let go. So may the last sample of a preempted holder, which stands in for its stack. Such a stack
 * is believed only if the lock was seen held there too.
 */
static struct lock_stack if_believed(struct finder *finder, uint32_t lock, struct lock_stack holder)
{
	bool preempted = holder.reason == REASON_CPU;
	if (was_seen_held(finder, lock, holder.stack, preempted ? REASON_NONE : holder.reason))
		return holder;
	return (struct lock_stack){ .reason = preempted ? REASON_CPU : REASON_NONE,
				    .ns = holder.ns };
}

/* Gives a logged hold the stack that stands for it among the lock's holders. */
static void settle_hold(struct finder *finder, struct hold *hold)
{
	struct lock_stack *where = &hold->where;
	where->stack = shown_part(finder, hold->lock, where->stack);
	if (hold->is_assumed)
		*where = if_believed(finder, hold->lock, *where);
	struct stack_key key = { { hold->lock, NO_SITE },
				 path_of(finder, where->stack),
				 ROLE_HOLDER,
				 where->reason,
				 where->unknown };
	const uint32_t *index = stack_key_map_find(&finder->stacks, key);
	if (index)
		where->stack = finder->list->items[hold->lock].holders.items[*index].stack;
}

static int compare_stacks(const void *left, const void *right)
{
	const struct lock_stack *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: COMPARE(a->stack, b->stack);
}

static int compare_holders(const void *left, const void *right)
{
	const struct lock_holder *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: COMPARE(a->thread, b->thread);
}

static void finish(struct finder *finder)
{
	vector_for_each(site, &finder->sites)
		vector_for_each(holder, &site->assumed)
			add_holder_stack(finder, site->party,
					 if_believed(finder, site->party.lock, *holder));
	if (finder->list->log)
		vector_for_each(hold, finder->list->log)
			settle_hold(finder, hold);
	for (uint32_t i = 0; i < finder->list->count; i++) {
		struct lock_contention *lock = &finder->list->items[i];
		lock->waits = whole_part(round(MAX(finder->waits[i], lock->wait_ns > 0)));
		vector_sort(&lock->waiters, compare_stacks);
		vector_sort(&lock->kernel_callers, compare_stacks);
		vector_sort(&lock->holders, compare_stacks);
		vector_sort(&lock->holder_threads, compare_holders);
		vector_for_each(site, &lock->sites)
			vector_sort(&site->holders, compare_stacks);
	}
}

struct error *lock_list_measure(struct lock_list *list, const struct query *query)
{
	if (list->measured || !list->count)
		return NULL;
	AUTO(query_release) struct query *everything = NULL;
	TRY(query_create_everything(query, &everything));

	const struct profile *profile = query->profile;
	AUTO(finder_deinit) struct finder finder = {
		.query = query,
		.list = list,
		.waits = mem_alloc(list->count, sizeof(*finder.waits)),
		.path_of_stack = mem_alloc(profile->stacks.count, sizeof(uint32_t)),
		.user_part_of_stack = mem_alloc(profile->stacks.count, sizeof(uint32_t)),
		.late_holders.profile = profile,
	};
	/* The groups that the list came from need not have told threads apart. */
	vector_for_each(lock, list)
		lock->threads = 0;
	AUTO(vector_deinit) struct time_ranges windows = { 0 };
	profile_windows(profile, &windows);
	vector_for_each(window, &windows)
		add_window(&finder, everything, *window);
	finish(&finder);
	list->measured = true;
	return NULL;
}

struct error *locks_find(const struct query *query, struct lock_list *out)
{
	*out = (struct lock_list){ 0 };
	if (query->profile->locks.count == 1)
		return NULL;
	struct query_filter filter = query->filter;
	filter.view = VIEW_WALL;
	filter.event = NULL;
	filter.all_events = false;
	AUTO(query_release) struct query *wall = NULL;
	TRY(query_create(query->profile, &filter, &wall));
	AUTO(vector_deinit) struct group_list groups;
	query_gather(wall, (struct grouping){ .lock = true }, &groups);
	lock_list_init(out, wall, &groups);
	return lock_list_measure(out, wall);
}
