#include "analysis/locks.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/holders.h"
#include "analysis/totals.h"
#include "base/statistics.h"

enum role { ROLE_WAITER, ROLE_HOLDER, ROLE_KERNEL_CALLER };

struct stack_key {
	uint32_t lock, path;
	uint32_t role, reason;
};

DEFINE_MAP(stack_key_map, struct stack_key, uint32_t);

struct tally {
	double waits;
	uint64_t held_ns; /* the waiting whose holder is known */
};

struct finder {
	const struct query *query;
	struct lock_list *list;
	struct tally *tallies; /* beside the list's items */
	struct string_table identities; /* id 1 is the list's first item, and so on */
	uint32_t *path_of_stack, *user_part_of_stack; /* 0 until it is known */
	struct index_map path_steps, waiting_threads;
	struct stack_key_map stacks;
	struct id_list unknown_stacks; /* for path_of() */
	struct hold_edges edges;
};

static void finder_deinit(struct finder *finder)
{
	free(finder->tallies);
	string_table_deinit(&finder->identities);
	free(finder->path_of_stack);
	free(finder->user_part_of_stack);
	index_map_deinit(&finder->path_steps);
	index_map_deinit(&finder->waiting_threads);
	stack_key_map_deinit(&finder->stacks);
	vector_deinit(&finder->unknown_stacks);
	vector_deinit(&finder->edges);
}

/*
 * glibc's rwlock and condition variable each wait on two neighbouring words, some way in. Where
 * they begin at that word's distance from a global, the global is the lock itself.
 */
char *lock_global_name(const struct profile *profile, uint32_t lock, enum wait_reason kind)
{
	const char *name = profile_string(profile, profile->locks.items[lock].name);
	const char *plus = strrchr(name, '+');
	if (!plus || !text_starts_with(plus, "+0x") ||
	    (kind != REASON_RWLOCK && kind != REASON_CONDVAR))
		return string_copy(name);
	unsigned long long offset = strtoull(plus + 1, NULL, 16) & ~7ULL;
	bool is_start = kind == REASON_RWLOCK ? offset == 8 : offset == 0x20 || offset == 0x28;
	if (is_start || !offset)
		return string_copy_n(name, (size_t)(plus - name));
	return string_format("%.*s+0x%llx", (int)(plus - name), name, offset);
}

static char *name_of(const struct profile *profile, uint32_t index, enum wait_reason kind)
{
	static const char *const places[] = {
		[MEMORY_UNKNOWN] = "",	       [MEMORY_GLOBAL] = " (global)",
		[MEMORY_HEAP] = " (heap)",     [MEMORY_STACK] = " (stack)",
		[MEMORY_SHARED] = " (shared)", [MEMORY_ANONYMOUS] = " (anonymous)",
		[MEMORY_KERNEL] = " (kernel)",
	};
	const struct profile_lock *lock = &profile->locks.items[index];
	if (lock->name)
		return lock_global_name(profile, index, kind);
	bool two_words = kind == REASON_RWLOCK || kind == REASON_CONDVAR;
	return string_format("0x%" PRIx64 "%s",
			     two_words ? lock->address & ~UINT64_C(7) : lock->address,
			     places[lock->memory]);
}

/* A global is one lock in every process and run, and shared memory in all that map it alike. */
static void enter_lock(struct finder *finder, uint32_t index, enum wait_reason kind)
{
	const struct profile *profile = finder->query->profile;
	const struct profile_lock *lock = &profile->locks.items[index];
	AUTO(mem_free) char *name = name_of(profile, index, kind);
	bool everywhere = lock->name || lock->memory == MEMORY_SHARED;
	AUTO(mem_free) char *identity =
		string_format("%" PRIu32 " %s", everywhere ? 0 : lock->process, name);
	uint32_t entry = string_intern(&finder->identities, identity) - 1;
	*index_map_insert(&finder->list->by_lock, index, NULL) = entry;
	if (entry < finder->list->count)
		return;
	vector_push(
		finder->list,
		{ .name = TAKE(name),
		  .address = lock->address,
		  .pid = profile->threads.items[lock->process].pid,
		  .kind = kind,
		  .is_contention = kind == REASON_FUTEX ? lock->name : kind != REASON_CONDVAR });
}

/* Runtimes park their spare threads on futexes. One without a name is a lock if any other waits. */
static void judge_futexes(struct finder *finder, const struct query *everything,
			  const struct group_list *groups)
{
	AUTO(totals_deinit) struct totals totals = { 0 };
	vector_for_each(group, groups) {
		const uint32_t *entry = index_map_find(&finder->list->by_lock, group->lock);
		struct lock_contention *lock = entry ? &finder->list->items[*entry] : NULL;
		if (!lock || lock->kind != REASON_FUTEX || lock->is_contention)
			continue;
		if (!totals.of_thread)
			totals_init(&totals, everything, &(struct group_list){ 0 });
		const struct thread_totals *thread = &totals.of_thread[group->thread];
		lock->is_contention = !thread->seen || !wait_is_idleness(thread, REASON_FUTEX);
	}
}

/* A lock is of the kind that most of its waits show; "futex" only says that they showed none. */
static void enter_locks(struct finder *finder, const struct query *everything)
{
	const struct profile *profile = finder->query->profile;
	AUTO(vector_deinit) struct group_list groups;
	query_gather(finder->query, GATHER_LOCK | GATHER_THREAD, &groups);
	AUTO(mem_free) uint64_t(*weights)[REASON_COUNT] =
		mem_alloc(profile->locks.count, sizeof(*weights));
	vector_for_each(group, &groups)
		weights[group->lock][group->reason] += MAX(group->weight, 1);

	for (uint32_t lock = 1; lock < profile->locks.count; lock++) {
		uint64_t most = 0;
		enum wait_reason kind = REASON_FUTEX;
		for (enum wait_reason reason = REASON_MUTEX; reason < REASON_COUNT; reason++) {
			if (reason != REASON_FUTEX && weights[lock][reason] > most) {
				most = weights[lock][reason];
				kind = reason;
			}
		}
		if (profile->locks.items[lock].memory == MEMORY_KERNEL)
			kind = REASON_KERNEL_LOCK;
		bool used = most || weights[lock][REASON_FUTEX] || weights[lock][REASON_NONE];
		if (used && kind != REASON_JOIN)
			enter_lock(finder, lock, kind);
	}
	judge_futexes(finder, everything, &groups);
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

static void add_stack(struct finder *finder, uint32_t entry, enum role role, struct lock_stack add)
{
	struct lock_contention *lock = &finder->list->items[entry];
	struct lock_stacks *const lists[] = { &lock->waiters, &lock->holders,
					      &lock->kernel_callers };
	if (lock->kind != REASON_KERNEL_LOCK) {
		uint32_t *part = &finder->user_part_of_stack[add.stack];
		add.stack = *part = *part ?: stack_user_part(&finder->query->functions, add.stack);
	}
	bool added;
	struct stack_key key = { entry, path_of(finder, add.stack), role, add.reason };
	uint32_t *index = stack_key_map_insert(&finder->stacks, key, &added);
	if (added) {
		*index = (uint32_t)lists[role]->count;
		vector_push(lists[role], { .stack = add.stack, .reason = add.reason });
	}
	struct lock_stack *sum = &lists[role]->items[*index];
	sum->ns += add.ns;
	sum->observed |= add.observed;
	if (add.ns > sum->heaviest_ns) {
		sum->heaviest_ns = add.ns;
		sum->stack = add.stack;
	}
}

/* Where a lock does not record its owner, the thread that ends the wait has just let go. */
static uint32_t holder_of(const struct lock_contention *lock, const struct sample *wait)
{
	return lock->is_contention ? wait->holder ?: wait->waker : 0;
}

static void add_wait(struct finder *finder, uint32_t entry, const struct sample *wait)
{
	struct lock_contention *lock = &finder->list->items[entry];
	struct tally *tally = &finder->tallies[entry];
	lock->wait_ns += wait->weight;
	lock->longest_ns = MAX(lock->longest_ns, wait->earlier_ns + wait->duration_ns);
	if (!wait->earlier_ns && wait->duration_ns)
		tally->waits += (double)wait->weight / (double)wait->duration_ns;
	bool added;
	index_map_insert(&finder->waiting_threads, key_pair(entry, wait->thread), &added);
	lock->threads += added;
	add_stack(finder, entry, ROLE_WAITER,
		  (struct lock_stack){ wait->stack, .ns = wait->weight });
	if (holder_of(lock, wait))
		tally->held_ns += wait->weight;
}

/* A sample counts in the window where it begins, and gives its edges to each that it touches. */
static void add_samples(struct finder *finder, struct time_range window)
{
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init_window(&reader, finder->query, window);
	for (const struct sample *sample; (sample = query_reader_next(&reader));) {
		const uint32_t *entry =
			sample->lock ? index_map_find(&finder->list->by_lock, sample->lock) : NULL;
		if (!entry)
			continue;
		struct lock_contention *lock = &finder->list->items[*entry];
		if (sample->state == STATE_BLOCKED && holder_of(lock, sample))
			hold_edges_add(&finder->edges, window, *entry, holder_of(lock, sample),
				       sample);
		if (!time_range_touches(window, sample->time_ns, sample->time_ns))
			continue;
		if (sample->state == STATE_BLOCKED) {
			add_wait(finder, *entry, sample);
		} else if (sample->state == STATE_RUNNING) {
			lock->kernel_cpu_ns += sample->weight;
			add_stack(finder, *entry, ROLE_KERNEL_CALLER,
				  (struct lock_stack){ sample->stack, .ns = sample->weight });
		}
	}
}

static void add_holder(void *context, uint32_t entry, const struct thread_span *span, double ns)
{
	struct finder *finder = context;
	/* Waiting for the lock itself, the thread has let it go, and another has it. */
	const uint32_t *wanted = index_map_find(&finder->list->by_lock, span->lock);
	if (wanted && *wanted == entry && span->state != STATE_RUNNING)
		return;
	bool observed = span->state != STATE_RUNNABLE || !(span->flags & SAMPLE_ESTIMATED);
	add_stack(finder, entry, ROLE_HOLDER,
		  (struct lock_stack){ span->stack, span->reason, observed, whole_part(ceil(ns)) });
}

/*
 * Without BPF a preempted thread is given the stack of its last sample, which may be from long
 * before it took the lock. That stack is believed only if the lock was seen held there too.
 */
static void doubt_assumed_holders(struct finder *finder, uint32_t entry)
{
	struct lock_stacks *holders = &finder->list->items[entry].holders;
	struct lock_stack unseen = { STACK_NOT_WALKED, REASON_CPU };
	size_t kept = 0;
	vector_for_each(holder, holders) {
		struct stack_key key = { entry, path_of(finder, holder->stack), ROLE_HOLDER };
		if (holder->observed || stack_key_map_find(&finder->stacks, key))
			holders->items[kept++] = *holder;
		else
			unseen.ns += holder->ns;
	}
	holders->count = kept;
	if (unseen.ns)
		holders->items[holders->count++] = unseen;
}

/* The holders' samples give their shares, and the waits the total. */
static void scale_holders(struct lock_stacks *holders, uint64_t held_ns)
{
	uint64_t seen_ns = 0;
	vector_for_each(holder, holders)
		seen_ns += holder->ns;
	vector_for_each(holder, holders)
		holder->ns = whole_part((double)holder->ns / (double)seen_ns * (double)held_ns);
	if (held_ns && !holders->count)
		vector_push(holders, { .stack = STACK_NOT_WALKED, .ns = held_ns });
}

static int compare_stacks(const void *left, const void *right)
{
	const struct lock_stack *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: COMPARE(a->stack, b->stack);
}

static int compare_locks(const void *left, const void *right)
{
	const struct lock_contention *a = left, *b = right;
	return COMPARE(b->wait_ns, a->wait_ns)			   ?:
		       COMPARE(b->kernel_cpu_ns, a->kernel_cpu_ns) ?:
								     COMPARE(a->entered, b->entered);
}

static void finish(struct finder *finder)
{
	struct lock_list *list = finder->list;
	for (uint32_t i = 0; i < list->count; i++) {
		struct lock_contention *lock = &list->items[i];
		lock->entered = i;
		lock->waits = whole_part(round(MAX(finder->tallies[i].waits, lock->wait_ns > 0)));
		doubt_assumed_holders(finder, i);
		scale_holders(&lock->holders, finder->tallies[i].held_ns);
		vector_sort(&lock->waiters, compare_stacks);
		vector_sort(&lock->holders, compare_stacks);
		vector_sort(&lock->kernel_callers, compare_stacks);
	}
	vector_sort(list, compare_locks);

	AUTO(mem_free) uint32_t *place = mem_alloc(list->count, sizeof(*place));
	for (uint32_t i = 0; i < list->count; i++)
		place[list->items[i].entered] = i;
	map_for_each(index_map, entry, &list->by_lock)
		entry->value = place[entry->value];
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
	AUTO(query_release) struct query *everything = NULL;
	TRY(query_create_everything(wall, &everything));

	AUTO(finder_deinit) struct finder finder = { .query = wall, .list = out };
	finder.path_of_stack = mem_alloc(query->profile->stacks.count, sizeof(uint32_t));
	finder.user_part_of_stack = mem_alloc(query->profile->stacks.count, sizeof(uint32_t));
	enter_locks(&finder, everything);
	finder.tallies = mem_alloc(out->count, sizeof(*finder.tallies));
	AUTO(vector_deinit) struct time_ranges windows = { 0 };
	profile_windows(query->profile, &windows);
	vector_for_each(window, &windows) {
		finder.edges.count = 0;
		add_samples(&finder, *window);
		holders_visit(everything, *window, &finder.edges, add_holder, &finder);
	}
	finish(&finder);
	return NULL;
}

void lock_list_deinit(struct lock_list *list)
{
	vector_for_each(lock, list) {
		free(lock->name);
		vector_deinit(&lock->waiters);
		vector_deinit(&lock->holders);
		vector_deinit(&lock->kernel_callers);
	}
	vector_deinit(list);
	index_map_deinit(&list->by_lock);
}

const struct lock_contention *lock_list_find(const struct lock_list *list, uint32_t lock)
{
	const uint32_t *entry = index_map_find(&list->by_lock, lock);
	return entry ? &list->items[*entry] : NULL;
}
