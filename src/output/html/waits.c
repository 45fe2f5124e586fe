/* What the page takes from the analyses of waits: locks with their holders, and the critical path.
 */
#include "analysis/waits/path.h"
#include "base/clock.h"
#include "output/html/page.h"

/* Of a path with more steps, those shorter than this part of it are left out. */
#define PATH_STEPS_MAX 50000

struct hold_row {
	uint32_t lock, thread, chain, reason;
	uint32_t is_unknown;
	uint64_t start_ns, length_ns, ns;
};

static void add_holds(struct page *page)
{
	static const struct document_column columns[] = {
		{ DOCUMENT_COLUMN("lock", struct hold_row, lock) },
		{ DOCUMENT_COLUMN("thread", struct hold_row, thread) },
		{ DOCUMENT_COLUMN("chain", struct hold_row, chain) },
		{ DOCUMENT_COLUMN("reason", struct hold_row, reason) },
		{ DOCUMENT_COLUMN("isUnknown", struct hold_row, is_unknown) },
		{ DOCUMENT_COLUMN("start", struct hold_row, start_ns) },
		{ DOCUMENT_COLUMN("length", struct hold_row, length_ns) },
		{ DOCUMENT_COLUMN("ns", struct hold_row, ns) },
		{ 0 },
	};
	uint64_t end_ns = export_span(page->query).to_ns;
	AUTO(vector_deinit) VECTOR(struct hold_row) rows = { 0 };
	vector_for_each(hold, &page->holds) {
		const struct lock_stack *where = &hold->where;
		const uint32_t *chain = index_map_find(&page->chains, where->stack);
		vector_push(&rows,
			    { hold->lock + 1, numbering_add(&page->threads, hold->thread),
			      chain ? *chain : 0, where->reason, where->unknown, hold->from_ns,
			      elapsed_ns(hold->from_ns, MIN(hold->to_ns, end_ns)), where->ns });
	}
	DOCUMENT_ADD_VECTOR(&page->details, "holds", &rows, columns);
}

void page_add_locks(struct page *page)
{
	json_t *locks = json_put(page->part.description, "locks", json_pack("[n]"));
	vector_for_each(lock, &page->locks) {
		json_t *out = json_push(locks, json_object());
		json_put(out, "name", export_json_name(lock->name));
		json_put(out, "kind", json_count(lock->kind));
		json_put(out, "isContention",
			 lock->kind == REASON_FUTEX ?
				 json_null() :
				 json_boolean(wait_reason_is_lock(lock->kind)));
	}
	add_holds(page);
}

/* The path while it stays with one thread. */
struct stint {
	uint32_t thread;
	uint64_t start_ns, length_ns;
};

DEFINE_VECTOR(stints, struct stint);

static void find_stints(struct page *page, struct stints *stints)
{
	AUTO(vector_deinit) struct path path = { 0 };
	if (error_discard(path_find(page->query, &path)))
		return;
	uint64_t least_ns = path.count > PATH_STEPS_MAX ? path.wall_ns / PATH_STEPS_MAX : 0;
	vector_for_each(step, &path) {
		uint32_t thread = numbering_add(&page->threads, step->thread);
		if (stints->count && vector_last(stints)->thread == thread) {
			vector_last(stints)->length_ns += step->duration_ns;
			continue;
		}
		if (stints->count && vector_last(stints)->length_ns < least_ns)
			stints->count--;
		vector_push(stints, { thread, step->start_ns, step->duration_ns });
	}
}

void page_add_path(struct page *page)
{
	static const struct document_column columns[] = {
		{ DOCUMENT_COLUMN("thread", struct stint, thread) },
		{ DOCUMENT_COLUMN("start", struct stint, start_ns), .is_delta = true },
		{ DOCUMENT_COLUMN("length", struct stint, length_ns) },
		{ 0 },
	};
	AUTO(vector_deinit) struct stints stints = { 0 };
	if (view_has_waits(page->query->filter.view))
		find_stints(page, &stints);
	DOCUMENT_ADD_VECTOR(&page->details, "path", &stints, columns);
}
