/* The summary's account of blocked time. */
#include "analysis/summary/parts.h"

/* Waits are set aside only if what is left fills this much of the wall time. */
#define EXPLAINED_SHARE 0.25
/* A row with less of the wall time is never shown, so its holders are not worth a search. */
#define HOLDERS_SHARE 0.01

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
};

DEFINE_MAP(row_map, struct row_key, uint32_t);

struct gathering {
	struct row_map rows;
	struct index_map counted[WAIT_KIND_COUNT]; /* by row and thread */
};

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

static void add_group(struct summary *summary, struct gathering *gathering,
		      const struct group *group, enum wait_kind kind)
{
	struct blocked_rows *rows = &summary->blocked[kind];
	struct call site = stack_site(&summary->query->functions, group->stack);
	const struct lock_contention *lock =
		lock_list_find(&summary->locks, group->lock, group->reason);
	struct row_key key = { kind, reason_of(summary, group), lock_key(summary, lock),
			       site.function, site.line };
	bool added;
	uint32_t *index = row_map_insert(&gathering->rows, key, &added);
	if (added) {
		*index = (uint32_t)rows->count;
		vector_push(rows, { .reason = key.reason, .lock = lock, .site = site });
	}
	struct blocked_row *row = &rows->items[*index];
	row->several_locks |= lock && row->lock && lock->address != row->lock->address;
	if (lock && (!row->lock || lock < row->lock))
		row->lock = lock;
	row->ns += group->weight;
	rows->ns += group->weight;
	row->threads += is_first(&gathering->counted[kind], *index, group->thread);
	rows->threads += is_first(&gathering->counted[kind], UINT32_MAX, group->thread);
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

void summary_add_blocked(struct summary *summary, const struct group_list *groups)
{
	enum wait_kind aside = first_aside(summary, groups);
	struct gathering gathering = { 0 };
	vector_for_each(group, groups) {
		if (group->state != STATE_BLOCKED || group->idle)
			continue;
		enum wait_kind kind = kind_of(summary, group);
		add_group(summary, &gathering, group, kind < aside ? WAIT_MATTERS : kind);
	}
	row_map_deinit(&gathering.rows);
	for (int kind = 0; kind < WAIT_KIND_COUNT; kind++) {
		index_map_deinit(&gathering.counted[kind]);
		vector_sort(&summary->blocked[kind], compare_rows);
	}
	name_holders(summary);
}
