#include "analysis/waits/hangs.h"

#include "base/clock.h"
#include "profile/labels.h"

#define NEVER_RELEASED (SAMPLE_HELD_BY_WAITER | SAMPLE_HOLDER_GONE)
/* The time that a thread takes to die of a signal, and the error in a polled wait's start. */
#define SLACK_NS (100 * NS_PER_MS)

DEFINE_MAP(stuck_map, uint32_t, struct stuck_thread);

static void add_piece(struct stuck_thread *stuck, const struct sample *piece)
{
	uint64_t start_ns = elapsed_ns(piece->earlier_ns, piece->time_ns);
	if (!piece->earlier_ns || start_ns >= stuck->end_ns)
		*stuck = (struct stuck_thread){ piece->thread, .start_ns = start_ns };
	stuck->end_ns = MAX(stuck->end_ns, sample_end_ns(piece));
	stuck->flags |= piece->flags & SAMPLE_TIMED;
	if (piece->duration_ns >= stuck->wait.weight)
		stuck->wait = (struct group){ piece->stack,
					      .labels = piece->labels,
					      .lock = piece->lock,
					      .state = STATE_BLOCKED,
					      .reason = piece->reason,
					      .weight = piece->duration_ns };

	uint16_t why = piece->flags & NEVER_RELEASED;
	if (!piece->holder && !why)
		return;
	if (piece->holder != stuck->awaited || why != (stuck->flags & NEVER_RELEASED)) {
		/* As a process is killed, its locks' owners go one by one. */
		bool is_afterthought =
			stuck->awaited_to_ns - stuck->awaited_from_ns >= HANG_MIN_NS &&
			piece->duration_ns < SLACK_NS / 10;
		if (is_afterthought)
			return;
		stuck->awaited = piece->holder;
		stuck->awaited_from_ns = piece->time_ns;
		stuck->flags = (stuck->flags & ~NEVER_RELEASED) | why;
	}
	stuck->awaited_to_ns = MAX(stuck->awaited_from_ns, sample_end_ns(piece));
}

static int compare_threads(const void *a, const void *b)
{
	return COMPARE(((const struct stuck_thread *)a)->thread,
		       ((const struct stuck_thread *)b)->thread);
}

static void gather_stuck(const struct query *query, struct stuck_threads *out)
{
	AUTO(stuck_map_deinit) struct stuck_map last = { 0 };
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, query);
	for (const struct sample *sample; (sample = query_reader_next(&reader));)
		if (sample->state == STATE_BLOCKED &&
		    (sample->earlier_ns || (sample->flags & SAMPLE_UNFINISHED) ||
		     sample->duration_ns >= HANG_MIN_NS))
			add_piece(stuck_map_insert(&last, sample->thread, NULL), sample);
	map_for_each(stuck_map, entry, &last) {
		const struct stuck_thread *stuck = &entry->value;
		uint64_t life_end_ns = MIN(query->profile->threads.items[entry->key].end_ns,
					   query->filter.time.to_ns ?: UINT64_MAX);
		if (stuck->end_ns - stuck->start_ns >= HANG_MIN_NS &&
		    stuck->end_ns + 2 * SLACK_NS >= life_end_ns)
			vector_push(out, *stuck);
	}
	vector_sort(out, compare_threads);
}

bool awaits_an_answer(const struct profile *profile, const struct group *wait)
{
	const char *name = labels_text(profile, wait->labels, LABEL_RESOURCE);
	return (wait->reason == REASON_SOCKET ||
		(wait->reason == REASON_POLL && text_starts_with(name, "tcp "))) &&
	       *name && *name != '[' && !text_ends_with(name, " (listening)") &&
	       !text_ends_with(name, " (clients)");
}

const char *stuck_never_released(const struct stuck_thread *stuck)
{
	if (stuck->flags & SAMPLE_HELD_BY_WAITER)
		return "which it holds itself";
	return stuck->flags & SAMPLE_HOLDER_GONE ? "whose owner has exited" : NULL;
}

const struct stuck_thread *hangs_find(const struct hangs *hangs, uint32_t thread)
{
	if (!hangs->stuck.count)
		return NULL;
	return bsearch(&(struct stuck_thread){ thread }, hangs->stuck.items, hangs->stuck.count,
		       sizeof(struct stuck_thread), compare_threads);
}

/* For each process, the thread or child that lived longest, and the latest end of any other. */
struct survivor {
	uint32_t thread;
	uint64_t end_ns, others_end_ns;
};

DEFINE_MAP(survivor_map, uint32_t, struct survivor);

static void add_survivor(struct survivor_map *survivors, uint32_t process, uint32_t thread,
			 uint64_t end_ns)
{
	struct survivor *last = survivor_map_insert(survivors, process, NULL);
	last->others_end_ns = MAX(last->others_end_ns, MIN(last->end_ns, end_ns));
	if (end_ns >= last->end_ns)
		*last = (struct survivor){ thread, end_ns, last->others_end_ns };
}

/* The one that outlived the rest by long enough, or 0. */
static uint32_t sole_survivor(const struct survivor_map *survivors, uint32_t process)
{
	const struct survivor *last = survivor_map_find(survivors, process);
	return last && (!last->others_end_ns || last->others_end_ns + HANG_MIN_NS <= last->end_ns) ?
		       last->thread :
		       0;
}

struct families {
	struct survivor_map threads, children;
};

static void families_init(struct families *families, const struct profile *profile)
{
	const struct profile_thread *threads = profile->threads.items;
	for (uint32_t i = 1; i < profile->threads.count; i++) {
		add_survivor(&families->threads, threads[i].process, i, threads[i].end_ns);
		if (threads[i].process == i && threads[i].parent)
			add_survivor(&families->children, threads[threads[i].parent].process, i,
				     threads[i].end_ns);
	}
}

static void families_deinit(struct families *families)
{
	survivor_map_deinit(&families->threads);
	survivor_map_deinit(&families->children);
}

/* Such a child may have inherited the end of a pipe. */
static bool has_other_child(const struct families *families, uint32_t parent, uint32_t child,
			    uint64_t time_ns)
{
	const struct survivor *last = survivor_map_find(&families->children, parent);
	return last &&
	       (last->thread == child ? last->others_end_ns : last->end_ns) + HANG_MIN_NS > time_ns;
}

/* The only thread that could end the wait; 0 if there may be another, or a timeout. */
static uint32_t only_hope(const struct profile *profile, const struct families *families,
			  struct stuck_thread *stuck)
{
	enum wait_reason reason = stuck->wait.reason;
	uint32_t process = profile->threads.items[stuck->thread].process;
	if (stuck->flags & SAMPLE_TIMED)
		return 0;
	if (reason == REASON_MUTEX || reason == REASON_RWLOCK)
		return stuck->flags & NEVER_RELEASED ? stuck->thread : stuck->awaited;
	if (reason == REASON_JOIN)
		return stuck->awaited;
	if (reason == REASON_CHILD) {
		stuck->awaited = sole_survivor(&families->children, process);
		stuck->awaited_from_ns = stuck->start_ns;
		stuck->awaited_to_ns = stuck->end_ns;
	}
	/* Anyone may yet open a named pipe, and a signal handler may write to a process's own. */
	const struct profile_label *name = labels_find(profile, stuck->wait.labels, LABEL_RESOURCE);
	bool is_closed_pipe =
		reason == REASON_PIPE && name && name->process && name->process != process;
	if (is_closed_pipe && has_other_child(families, stuck->awaited, process, stuck->end_ns))
		return 0;
	if (is_closed_pipe || reason == REASON_CHILD || reason == REASON_FILE_LOCK)
		return sole_survivor(&families->threads, stuck->awaited);
	return 0;
}

static bool waited_at_once(const struct hangs *hangs, const struct id_list *chain, size_t start)
{
	uint64_t from_ns = 0, to_ns = UINT64_MAX;
	for (size_t i = start; i < chain->count; i++) {
		from_ns = MAX(from_ns, hangs->stuck.items[chain->items[i]].awaited_from_ns);
		to_ns = MIN(to_ns, hangs->stuck.items[chain->items[i]].awaited_to_ns);
	}
	return elapsed_ns(from_ns, to_ns) >= HANG_MIN_NS;
}

/* Each thread waits for one other at most, so following the chain from each finds every cycle. */
static void find_deadlocks(struct hangs *hangs, const struct profile *profile)
{
	AUTO(families_deinit) struct families families = { 0 };
	families_init(&families, profile);
	AUTO(vector_deinit) struct id_list chain = { 0 };
	AUTO(mem_free) size_t *place =
		mem_alloc(hangs->stuck.count, sizeof(*place)); /* in it, plus 1 */
	vector_for_each(first, &hangs->stuck) {
		size_t earlier = chain.count;
		const struct stuck_thread *at = first;
		while (at && !place[at - hangs->stuck.items]) {
			uint32_t index = *vector_push(&chain, (uint32_t)(at - hangs->stuck.items));
			place[index] = chain.count;
			at = hangs_find(hangs,
					only_hope(profile, &families, &hangs->stuck.items[index]));
		}
		size_t start = at ? place[at - hangs->stuck.items] - 1 : chain.count;
		if (!at || start < earlier || !waited_at_once(hangs, &chain, start) ||
		    hangs->deadlock_count++)
			continue;
		for (size_t i = start; i < chain.count; i++)
			vector_push(&hangs->deadlock, chain.items[i]);
	}
}

void hangs_init(struct hangs *hangs, const struct query *query)
{
	*hangs = (struct hangs){ 0 };
	gather_stuck(query, &hangs->stuck);
	if (hangs->stuck.count)
		find_deadlocks(hangs, query->profile);
}

void hangs_deinit(struct hangs *hangs)
{
	vector_deinit(&hangs->stuck);
	vector_deinit(&hangs->deadlock);
}
