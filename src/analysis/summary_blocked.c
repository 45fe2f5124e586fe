/* The summary's account of blocked time. */
#include "analysis/ballot.h"
#include "analysis/locks.h"
#include "analysis/summary_parts.h"

/* Waits are set aside only if what is left fills this much of the wall time. */
#define EXPLAINED_SHARE 0.25

static enum wait_kind kind_of(const struct summary *summary, const struct group *group)
{
	if (group->reason == REASON_CHILD || group->reason == REASON_JOIN)
		return WAIT_FOR_OTHERS;
	const struct thread_totals *thread = &summary->totals.of_thread[group->thread];
	return wait_is_idleness(thread, group->reason) ? WAIT_IDLE : WAIT_MATTERS;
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
	struct string_table lock_names;
	struct index_map counted[WAIT_KIND_COUNT]; /* by row and thread */
};

static bool is_first(struct index_map *seen, uint32_t row, uint32_t thread)
{
	bool added;
	index_map_insert(seen, key_pair(row, thread), &added);
	return added;
}

/* A lock with a name stands for all of that name. Those without are told apart by their site. */
static uint32_t lock_identity(struct gathering *gathering, const struct profile *profile,
			      const struct group *group)
{
	if (!profile->locks.items[group->lock].name)
		return 0;
	AUTO(mem_free) char *name = lock_global_name(profile, group->lock, group->reason);
	return string_intern(&gathering->lock_names, name);
}

static void add_group(struct summary *summary, struct gathering *gathering,
		      const struct group *group, enum wait_kind kind)
{
	struct blocked_rows *rows = &summary->blocked[kind];
	struct call site = stack_site(&summary->query->functions, group->stack);
	struct row_key key = { kind, group->reason,
			       lock_identity(gathering, summary->query->profile, group),
			       site.function, site.line };
	bool added;
	uint32_t *index = row_map_insert(&gathering->rows, key, &added);
	if (added) {
		*index = (uint32_t)rows->count;
		vector_push(rows, { .reason = group->reason, .lock = group->lock, .site = site });
	}
	struct blocked_row *row = &rows->items[*index];
	const struct profile_lock *locks = summary->query->profile->locks.items;
	row->several_locks |= locks[row->lock].address != locks[group->lock].address;
	if (group->lock && group->weight >= row->heaviest_ns) {
		row->lock = group->lock;
		row->heaviest_ns = group->weight;
	}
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

/* Small helpers are inlined into the function that took the lock, so the outermost is the one. */
static uint32_t holding_function(const struct function_table *functions, uint32_t stack)
{
	struct call site = stack_site(functions, stack);
	size_t count;
	const struct call *calls = frame_calls(functions, site.frame, &count);
	for (size_t i = 0; i < count; i++)
		if (!function_is_runtime(&functions->items[calls[i].function]))
			return calls[i].function;
	return FUNCTION_UNKNOWN;
}

static void name_holders(struct summary *summary)
{
	struct blocked_rows *rows = &summary->blocked[WAIT_MATTERS];
	for (size_t i = 0; i < MIN(rows->count, SUMMARY_ROWS); i++) {
		struct blocked_row *row = &rows->items[i];
		if (!row->lock || row->reason == REASON_CONDVAR || row->reason == REASON_JOIN)
			continue;
		if (error_discard(summary_find_locks(summary)))
			return;
		const struct lock_contention *lock = lock_list_find(&summary->locks, row->lock);
		AUTO(ballot_deinit) struct ballot holders = { 0 };
		for (size_t j = 0; lock && j < lock->holders.count; j++) {
			const struct lock_stack *holder = &lock->holders.items[j];
			uint32_t function =
				holding_function(&summary->query->functions, holder->stack);
			/* Where most of the holding went unseen, no one is named. */
			bool counts = function || holder->stack == STACK_NOT_WALKED;
			if (counts && ballot_vote(&holders, function, holder->ns))
				row->holder_reason = holder->reason;
		}
		row->holder = (uint32_t)holders.winner;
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
	string_table_deinit(&gathering.lock_names);
	for (int kind = 0; kind < WAIT_KIND_COUNT; kind++) {
		index_map_deinit(&gathering.counted[kind]);
		vector_sort(&summary->blocked[kind], compare_rows);
	}
	name_holders(summary);
}
