/* The summary's account of blocked time. */
#include "analysis/query/ballot.h"
#include "analysis/query/dimension.h"
#include "analysis/summary/parts.h"

/* Waits are set aside only if what is left fills this much of the wall time. */
#define EXPLAINED_SHARE 0.25
/* A row with less of the wall time is never shown, so its holders are not worth a search. */
#define HOLDERS_SHARE 0.01

/* A resource with less of the waiting at its place shares a row with the others there. */
#define RESOURCE_SHARE 0.1

/* A wait that shows no kind of its own has that of its lock. */
static enum wait_reason reason_of(const struct summary *summary, const struct group *group)
{
	const struct lock_contention *lock =
		lock_list_find(&summary->locks, group->lock, group->reason);
	return lock ? lock->kind : group->reason;
}

static enum wait_kind kind_of(const struct summary *summary, const struct group *group)
{
	if (group->reason == REASON_CHILD || group->reason == REASON_JOIN)
		return WAIT_FOR_OTHERS;
	/* Nothing says that a wait of no known kind is for work, unless the kernel's own thread
	 * does it. */
	if (group->reason == REASON_OTHER &&
	    !(summary->query->profile->threads.items[group->thread].flags & THREAD_KERNEL))
		return WAIT_MATTERS;
	if (awaits_an_answer(summary->query->profile, group))
		return WAIT_MATTERS;
	const struct thread_totals *thread = &summary->totals.of_thread[group->thread];
	return wait_is_idleness(thread, reason_of(summary, group)) ? WAIT_IDLE : WAIT_MATTERS;
}

/* The first kind that is set aside. When nothing else happened, idleness is the answer. */
static enum wait_kind first_aside(const struct summary *summary, const struct group_list *groups)
{
	const struct totals *totals = &summary->totals;
	uint64_t ns[WAIT_KIND_COUNT] = { 0 };
	vector_for_each(group, groups)
		if (group->state == STATE_BLOCKED)
			ns[kind_of(summary, group)] += group->weight;

	uint64_t explained_ns = totals->ns[STATE_RUNNING] + totals->ns[STATE_RUNNABLE];
	for (int kind = 0; totals->threads > 1 && kind < WAIT_KIND_COUNT; kind++) {
		explained_ns += ns[kind];
		if (share_of(explained_ns, totals->wall_ns) >= EXPLAINED_SHARE)
			return kind + 1;
	}
	return WAIT_KIND_COUNT;
}

struct row_key {
	uint32_t kind, reason, lock, function, line;
	struct distinct_callers callers;
	uint32_t resource; /* in the summary's texts */
};

DEFINE_MAP(row_map, struct row_key, uint32_t);
DEFINE_MAP(row_weights, struct row_key, uint64_t);

struct placed_group {
	const struct group *group;
	struct row_key key;
	struct call site;
};

struct gathering {
	struct wrappers wrappers;
	VECTOR(struct placed_group) groups;
	struct row_weights of_places, of_resources; /* the first has no resource in its keys */
	struct row_map rows;
	struct index_map counted[WAIT_KIND_COUNT]; /* by row and thread */
	struct index_map resources[WAIT_KIND_COUNT]; /* by row and resource */
	struct buffer label;
};

static void gathering_deinit(struct gathering *gathering)
{
	wrappers_deinit(&gathering->wrappers);
	vector_deinit(&gathering->groups);
	row_weights_deinit(&gathering->of_places);
	row_weights_deinit(&gathering->of_resources);
	row_map_deinit(&gathering->rows);
	for (int kind = 0; kind < WAIT_KIND_COUNT; kind++) {
		index_map_deinit(&gathering->counted[kind]);
		index_map_deinit(&gathering->resources[kind]);
	}
	vector_deinit(&gathering->label);
}

/* An id in the summary's texts, or 0. A lock is named by the lock list instead. */
static uint32_t label_of(struct summary *summary, struct gathering *gathering,
			 const struct group *group, enum label_key key)
{
	group_label(summary->query, &(struct group){ .labels = group->labels }, key,
		    &gathering->label);
	return string_intern(&summary->texts, buffer_text(&gathering->label));
}

static const char *text_or_null(const struct summary *summary, uint32_t id)
{
	return id ? string_text(&summary->texts, id) : NULL;
}

static bool is_first(struct index_map *seen, uint32_t row, uint32_t thread)
{
	bool added;
	index_map_insert(seen, key_pair(row, thread), &added);
	return added;
}

/* A global has rows of its own. Other locks share the rows of the places where they are taken. */
static uint32_t lock_key(const struct summary *summary, const struct lock_contention *lock)
{
	return lock && lock->is_global ? (uint32_t)(lock - summary->locks.items) + 1 : 0;
}

static void place_group(struct summary *summary, struct gathering *gathering,
			const struct group *group, enum wait_kind kind)
{
	struct call site = stack_site(&summary->query->functions, group->stack);
	const struct lock_contention *lock =
		lock_list_find(&summary->locks, group->lock, group->reason);
	struct row_key key = { kind, reason_of(summary, group), lock_key(summary, lock),
			       site.function, site.line };
	if (kind == WAIT_MATTERS && !wait_reason_is_lock(key.reason))
		key.callers = wrappers_find_callers(&gathering->wrappers, group);
	*row_weights_insert(&gathering->of_places, key, NULL) += group->weight;
	key.resource = label_of(summary, gathering, group, LABEL_RESOURCE);
	*row_weights_insert(&gathering->of_resources, key, NULL) += group->weight;
	vector_push(&gathering->groups, { group, key, site });
}

static void add_group(struct summary *summary, struct gathering *gathering,
		      const struct placed_group *placed)
{
	const struct group *group = placed->group;
	struct row_key key = placed->key, place = key;
	enum wait_kind kind = key.kind;
	place.resource = 0;
	if (kind != WAIT_MATTERS ||
	    share_of(*row_weights_insert(&gathering->of_resources, key, NULL),
		     *row_weights_insert(&gathering->of_places, place, NULL)) < RESOURCE_SHARE)
		key = place;

	struct blocked_rows *rows = &summary->blocked[kind];
	const struct lock_contention *lock =
		lock_list_find(&summary->locks, group->lock, group->reason);
	const char *syscall =
		text_or_null(summary, label_of(summary, gathering, group, LABEL_SYSCALL));
	const char *peer = text_or_null(summary, label_of(summary, gathering, group, LABEL_PEER));
	bool added;
	uint32_t *index = row_map_insert(&gathering->rows, key, &added);
	if (added) {
		*index = (uint32_t)rows->count;
		vector_push(rows, { .reason = key.reason,
				    .lock = lock,
				    .syscall = syscall,
				    .peer = peer,
				    .resource = text_or_null(summary, key.resource),
				    .site = placed->site,
				    .callers = key.callers });
	}
	struct blocked_row *row = &rows->items[*index];
	row->syscall = row->syscall == syscall ? syscall : NULL;
	row->peer = row->peer == peer ? peer : NULL;
	row->resources += placed->key.resource && !key.resource &&
			  is_first(&gathering->resources[kind], *index, placed->key.resource);
	wait_count_add(&row->waits, group->waits);
	row->several_locks |= lock && row->lock && lock->address != row->lock->address;
	if (lock && (!row->lock || lock < row->lock))
		row->lock = lock;
	row->ns += group->weight;
	rows->ns += group->weight;
	row->threads += is_first(&gathering->counted[kind], *index, group->thread);
	rows->threads += is_first(&gathering->counted[kind], UINT32_MAX, group->thread);
	rows->has_goroutines |= thread_is_goroutine(summary->query->profile, group->thread);
}

static int compare_rows(const void *left, const void *right)
{
	const struct blocked_row *a = left, *b = right;
	int order = COMPARE(b->ns, a->ns);
	return order ? order : COMPARE(a->site.function, b->site.function);
}

static struct blame find_holders(const struct summary *summary, const struct blocked_row *row)
{
	AUTO(vector_deinit) struct lock_stacks holders = { 0 };
	vector_for_each(lock, &summary->locks) {
		if (lock->kind != row->reason ||
		    lock_key(summary, lock) != lock_key(summary, row->lock))
			continue;
		vector_for_each(site, &lock->sites)
			if (site->call.function == row->site.function &&
			    site->call.line == row->site.line)
				vector_for_each(holder, &site->holders)
					vector_push(&holders, *holder);
	}
	return blame_find(&summary->query->functions, &holders, BLAME_HOLDERS);
}

static void name_holders(struct summary *summary)
{
	struct blocked_rows *rows = &summary->blocked[WAIT_MATTERS];
	for (size_t i = 0; i < MIN(rows->count, SUMMARY_ROWS); i++) {
		struct blocked_row *row = &rows->items[i];
		if (wait_reason_is_lock(row->reason) &&
		    share_of(row->ns, summary->totals.wall_ns) >= HOLDERS_SHARE &&
		    !error_discard(summary_find_locks(summary)))
			row->holders = find_holders(summary, row);
	}
}

static void add_throttling(struct summary *summary, struct gathering *gathering,
			   const struct group_list *groups)
{
	AUTO(ballot_deinit) struct ballot quotas = { 0 };
	vector_for_each(group, groups)
		if (group->reason == REASON_THROTTLED)
			ballot_vote(&quotas, label_of(summary, gathering, group, LABEL_RESOURCE),
				    group->weight);
	summary->throttled_ns = quotas.all;
	summary->quota = string_text(&summary->texts, (uint32_t)quotas.winner);
}

/* Looking costs a pass over the samples. */
static bool may_hang(const struct group_list *groups)
{
	vector_for_each(group, groups)
		if (group->waits.longest_ns >= HANG_MIN_NS && group->state == STATE_BLOCKED &&
		    wait_reason_has_resource(group->reason) && group->reason != REASON_CONDVAR)
			return true;
	return false;
}

static void note_lost_lock(struct summary *summary)
{
	if (summary->hangs.deadlock.count != 1)
		return;
	const struct stuck_thread *stuck =
		&summary->hangs.stuck.items[summary->hangs.deadlock.items[0]];
	const struct lock_contention *lock =
		lock_list_find(&summary->locks, stuck->wait.lock, stuck->wait.reason);
	uint32_t function = stack_site(&summary->query->functions, stuck->wait.stack).function;
	vector_for_each(row, &summary->blocked[WAIT_MATTERS])
		if (row->lock == lock && row->site.function == function)
			row->never_released = stuck_never_released(stuck);
}

void summary_add_blocked(struct summary *summary, const struct group_list *groups)
{
	enum wait_kind aside = first_aside(summary, groups);
	AUTO(gathering_deinit) struct gathering gathering = { 0 };
	wrappers_init(&gathering.wrappers, &summary->query->functions, groups);
	vector_for_each(group, groups) {
		if (group->state != STATE_BLOCKED || group->idle)
			continue;
		enum wait_kind kind = kind_of(summary, group);
		place_group(summary, &gathering, group, kind < aside ? WAIT_MATTERS : kind);
	}
	vector_for_each(placed, &gathering.groups)
		add_group(summary, &gathering, placed);
	for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
		vector_sort(&summary->blocked[kind], compare_rows);
	name_holders(summary);
	add_throttling(summary, &gathering, groups);
	if (may_hang(groups))
		hangs_init(&summary->hangs, summary->query);
	note_lost_lock(summary);
}

char *wait_describe(enum wait_reason reason, const char *syscall, const char *resource)
{
	const char *kind = wait_reason_name(reason);
	if (resource && text_starts_with(resource, kind))
		return string_copy(resource);
	/* For the other reasons, the system call adds nothing. */
	bool with_call = syscall && (reason == REASON_DISK || reason == REASON_OTHER);
	return string_format("%s%s%s%s%s", kind, with_call ? " " : "", with_call ? syscall : "",
			     resource && *resource ? " " : "", resource ?: "");
}
