/* Locks, each of which opens to its waiters' and holders' stacks. */
#include "analysis/waits/locks.h"
#include "output/browser/view.h"
#include "output/waits/lock_lines.h"

static void add_stack(struct browser *browser, struct listing *listing, uint64_t parent,
		      const char *role, const struct lock_line *stack)
{
	const struct function_table *functions = &browser->query->functions;
	struct call site = stack_site(functions, stack->stack);
	struct line line =
		browser_function_line(browser, line_id(parent, role, stack->stack), site.function);
	AUTO(mem_free) char *name = string_format("%s %s", role, stack->text);
	line.name = name;
	line.detail = stack->reason ? wait_reason_name(stack->reason) : "";
	line.depth = 2;
	line.has_figures = true;
	line.first.waiting = stack->ns;
	line.fold = browser_fold(browser, line.id, false);
	listing_add(listing, line);
	if (line.fold != FOLD_OPEN)
		return;

	AUTO(vector_deinit) struct call_list calls = { 0 };
	stack_calls(functions, stack->stack, &calls);
	for (uint64_t id = line.id; calls.count--; id = vector_last(listing)->id)
		listing_add(listing,
			    browser_function_line(browser, id, calls.items[calls.count].function))
			->depth = 4;
}

static void add_stacks(struct browser *browser, struct listing *listing, uint64_t parent,
		       const char *role, const struct lock_stacks *stacks)
{
	AUTO(lock_lines_deinit) struct lock_lines lines = { 0 };
	lock_lines_init(&lines, browser->query, stacks, false);
	vector_for_each(line, &lines)
		add_stack(browser, listing, parent, role, line);
}

static void add_lock(struct browser *browser, struct listing *listing,
		     const struct lock_contention *lock)
{
	AUTO(mem_free) char *name =
		string_format("%s %s", wait_reason_name(lock->kind), lock->name);
	AUTO(mem_free) char *detail =
		string_format("%s waits, longest %s", format_count(lock->waits).text,
			      format_duration(lock->longest_ns).text);
	struct line line = {
		.id = line_id(lock->address, name, lock->pid),
		.name = name,
		.detail = detail,
		.first.waiting = lock->wait_ns,
		.function = NO_FUNCTION,
		.look = wait_reason_is_lock(lock->kind) ? LOOK_BOLD : LOOK_DIM,
		.has_figures = true,
	};
	line.fold = browser_fold(browser, line.id, !listing->count);
	listing_add(listing, line);
	if (line.fold != FOLD_OPEN)
		return;
	add_stacks(browser, listing, line.id, "waited for in", &lock->waiters);
	add_stacks(browser, listing, line.id, "held in", &lock->holders);
}

static void fill(struct browser *browser, struct listing *listing)
{
	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	AUTO(error_release) struct error *err = locks_find(browser->query, &locks);
	if (err || !locks.count) {
		bool measured = browser->options->profile->recording.flags & RECORDING_WAITS;
		const char *why =
			measured ? "No thread waited for a lock." : "Waits were not recorded.";
		listing_add_text(listing, err ? err->message : why);
		return;
	}
	listing->first_title = "Waited";
	listing->name_title = "Lock";
	listing->unit = UNIT_NS;
	listing->whole = (struct cost){ 0 };
	/* Contention first, then the waits for work. */
	for (int contention = 1; contention >= 0; contention--) {
		vector_for_each(lock, &locks) {
			if (wait_reason_is_lock(lock->kind) != contention)
				continue;
			listing->whole.waiting += lock->wait_ns;
			add_lock(browser, listing, lock);
		}
	}
}

const struct browser_view locks_view = {
	.title = "Locks",
	.hints = "Enter open  z zoom  a annotate",
	.fill = fill,
};
