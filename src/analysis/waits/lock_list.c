/* Decides which of a profile's locks are one, and what each is called. */
#include <inttypes.h>

#include "analysis/waits/locks.h"

/*
 * A global is one lock in every process and run, and shared memory in all that map it. Memory that
 * is freed and used for another kind of thing holds another lock.
 */
struct identity {
	uint64_t file, place;
	uint32_t process, object, name;
	uint32_t kind;
};

DEFINE_MAP(identity_map, struct identity, uint32_t);
DEFINE_MAP(shared_lock_map, uint64_t, const struct profile_lock *);

struct lister {
	const struct profile *profile;
	struct lock_list *list;
	struct identity_map entries;
	struct shared_lock_map placed_by_address;
	struct id_list
		rows; /* beside the list's items: the profile's lock that each is named for */
};

static void lister_deinit(struct lister *lister)
{
	identity_map_deinit(&lister->entries);
	shared_lock_map_deinit(&lister->placed_by_address);
	vector_deinit(&lister->rows);
}

static bool has_own_name(const struct profile_lock *lock)
{
	return lock->name && lock->memory != MEMORY_MANAGED;
}

static struct identity identity_of(const struct lister *lister, const struct profile_lock *lock)
{
	if (has_own_name(lock) || lock->object)
		return (struct identity){ .object = lock->object,
					  .name = lock->name,
					  .place = lock->offset };
	if (lock->memory != MEMORY_SHARED)
		return (struct identity){ .process = lock->process, .place = lock->address };
	/* A process that was gone before it could be asked has its relatives' addresses. */
	const struct profile_lock *const *placed =
		shared_lock_map_find(&lister->placed_by_address, lock->address);
	if (!lock->file && placed)
		lock = *placed;
	return (struct identity){ lock->file, lock->file ? lock->offset : lock->address };
}

static char *name_of(const struct profile *profile, const struct profile_lock *lock)
{
	static const char *const places[] = {
		[MEMORY_UNKNOWN] = "",	       [MEMORY_GLOBAL] = " (global)",
		[MEMORY_HEAP] = " (heap)",     [MEMORY_STACK] = " (stack)",
		[MEMORY_SHARED] = " (shared)", [MEMORY_ANONYMOUS] = " (anonymous)",
		[MEMORY_KERNEL] = " (kernel)", [MEMORY_MANAGED] = "",
	};
	const char *name = profile_string(profile, lock->name);
	if (has_own_name(lock))
		return string_copy(name);
	if (lock->name)
		return string_format("0x%" PRIx64 " (%s)", lock->address, name);
	return string_format("0x%" PRIx64 "%s", lock->address, places[lock->memory]);
}

static uint32_t enter(struct lister *lister, struct identity identity, uint32_t row)
{
	bool added;
	uint32_t *entry = identity_map_insert(&lister->entries, identity, &added);
	if (!added)
		return *entry;
	const struct profile *profile = lister->profile;
	const struct profile_lock *lock = &profile->locks.items[row];
	vector_push(&lister->rows, row);
	vector_push(lister->list, { .name = name_of(profile, lock),
				    .is_global = has_own_name(lock),
				    .address = lock->address,
				    .pid = profile->threads.items[lock->process].pid,
				    .kind = identity.kind });
	return *entry = (uint32_t)lister->list->count - 1;
}

static bool tells_kind(enum wait_reason reason)
{
	return reason > REASON_OTHER && reason != REASON_FUTEX;
}

static bool is_listed(const struct query *query, const struct group *group)
{
	if (group->state == STATE_RUNNING)
		return group->lock && group->event == query->event && query->unit == UNIT_NS;
	return group->lock && group->state == STATE_BLOCKED && group->reason != REASON_JOIN;
}

/*
 * What shows no kind, such as a wait whose stack was missed, belongs to the word's first kind. So
 * does every wait on a global: only some stacks show that Python's lock is more than a condition
 * variable.
 */
static void enter_group(struct lister *lister, const struct group *group)
{
	const struct profile_lock *lock = &lister->profile->locks.items[group->lock];
	struct identity word = identity_of(lister, lock), typed = word;
	typed.kind = tells_kind(group->reason)	   ? group->reason :
		     lock->memory == MEMORY_KERNEL ? REASON_KERNEL_LOCK :
						     REASON_FUTEX;
	const uint32_t *first = identity_map_find(&lister->entries, word);
	bool is_own_kind = tells_kind(group->reason) && lock->memory != MEMORY_GLOBAL;
	uint32_t entry = first && !is_own_kind ? *first : enter(lister, typed, group->lock);
	if (!first)
		*identity_map_insert(&lister->entries, word, NULL) = entry;
	*index_map_insert(&lister->list->by_lock, key_pair(group->lock, group->reason), NULL) =
		entry;
}

/* Statics of different files or libraries may have one name. Their places tell them apart. */
static void qualify_namesakes(struct lister *lister)
{
	const struct profile *profile = lister->profile;
	AUTO(index_map_deinit) struct index_map counts = { 0 };
	vector_for_each(row, &lister->rows)
		++*index_map_insert(&counts, profile->locks.items[*row].name, NULL);
	for (size_t i = 0; i < lister->rows.count; i++) {
		const struct profile_lock *lock = &profile->locks.items[lister->rows.items[i]];
		if (!lock->name || !lock->object || *index_map_find(&counts, lock->name) == 1)
			continue;
		AUTO(mem_free) char *name = lister->list->items[i].name;
		lister->list->items[i].name = string_format(
			"%s (%s+0x%" PRIx64 ")", name,
			profile_string(profile, profile->objects.items[lock->object].name),
			lock->offset);
	}
}

static void add_up(struct lock_list *list, const struct query *query,
		   const struct group_list *groups)
{
	AUTO(index_map_deinit) struct index_map waiting_threads = { 0 };
	vector_for_each(group, groups) {
		if (!is_listed(query, group))
			continue;
		uint32_t entry =
			*index_map_find(&list->by_lock, key_pair(group->lock, group->reason));
		struct lock_contention *lock = &list->items[entry];
		if (group->state == STATE_RUNNING) {
			lock->kernel_cpu_ns += group->weight;
			continue;
		}
		bool added;
		index_map_insert(&waiting_threads, key_pair(entry, group->thread), &added);
		lock->threads += added;
		lock->of_goroutines |= thread_is_goroutine(query->profile, group->thread);
		lock->wait_ns += group->weight;
	}
}

static int compare_entries(const void *left, const void *right, void *context)
{
	const struct lock_contention *items = context;
	const struct lock_contention *a = &items[*(const uint32_t *)left];
	const struct lock_contention *b = &items[*(const uint32_t *)right];
	return COMPARE(b->wait_ns, a->wait_ns)			   ?:
		       COMPARE(b->kernel_cpu_ns, a->kernel_cpu_ns) ?:
								     COMPARE(a, b);
}

static void sort(struct lock_list *list)
{
	AUTO(mem_free) uint32_t *order = mem_alloc(list->count, sizeof(*order));
	for (uint32_t i = 0; i < list->count; i++)
		order[i] = i;
	qsort_r(order, list->count, sizeof(*order), compare_entries, list->items);

	AUTO(mem_free) uint32_t *place = mem_alloc(list->count, sizeof(*place));
	AUTO(mem_free) struct lock_contention *unsorted =
		mem_copy(list->items, list->count * sizeof(*list->items));
	for (uint32_t i = 0; i < list->count; i++) {
		list->items[i] = unsorted[order[i]];
		place[order[i]] = i;
	}
	map_for_each(index_map, entry, &list->by_lock)
		entry->value = place[entry->value];
}

void lock_list_init(struct lock_list *list, const struct query *query,
		    const struct group_list *groups)
{
	*list = (struct lock_list){ 0 };
	AUTO(lister_deinit) struct lister lister = { query->profile, list };
	vector_for_each(lock, &query->profile->locks)
		if (lock->file)
			*shared_lock_map_insert(&lister.placed_by_address, lock->address, NULL) =
				lock;
	for (int rank = 2; rank >= 0; rank--)
		vector_for_each(group, groups)
			if (is_listed(query, group) &&
			    tells_kind(group->reason) + wait_reason_is_lock(group->reason) == rank)
				enter_group(&lister, group);
	if (!list->count)
		return;
	qualify_namesakes(&lister);
	add_up(list, query, groups);
	sort(list);
}

void lock_list_deinit(struct lock_list *list)
{
	vector_for_each(lock, list) {
		free(lock->name);
		vector_deinit(&lock->waiters);
		vector_deinit(&lock->kernel_callers);
		vector_deinit(&lock->holders);
		vector_deinit(&lock->holder_threads);
		vector_for_each(site, &lock->sites)
			vector_deinit(&site->holders);
		vector_deinit(&lock->sites);
	}
	vector_deinit(list);
	index_map_deinit(&list->by_lock);
}

const struct lock_contention *lock_list_find(const struct lock_list *list, uint32_t lock,
					     enum wait_reason reason)
{
	const uint32_t *entry =
		lock ? index_map_find(&list->by_lock, key_pair(lock, reason)) : NULL;
	return entry ? &list->items[*entry] : NULL;
}
