#include "capture/region/timing.h"

#include "base/clock.h"

void region_timer_deinit(struct region_timer *timer)
{
	vector_for_each(path, &timer->paths)
		free(*path);
	vector_deinit(&timer->paths);
}

static void deliver(const struct region_timer *timer, uint32_t tid, uint64_t time_ns,
		    struct raw_call call)
{
	struct raw_event event = raw_event_at(RAW_CALL, 0, tid, time_ns);
	event.call = call;
	event.call.kind = TIMED_REGION;
	event.call.name = timer->paths.items[call.id];
	raw_deliver(timer->sink, &event);
}

static void deliver_caveat(const struct region_timer *timer, uint32_t row, uint64_t time_ns)
{
	deliver(timer, 0, time_ns,
		(struct raw_call){ RAW_CALL_NONE, .id = row,
				   .caveat = "Some are missing: regions changed faster than they "
					     "could be followed." });
}

static void open_region(struct region_timer *timer, struct open_regions *open, uint32_t row,
			uint64_t start_ns)
{
	vector_push(open, { start_ns, row });
	vector_resize(&timer->paths, MAX(timer->paths.count, row + 1));
	if (timer->paths.items[row])
		return;
	struct buffer path = { 0 };
	region_watch_path(timer->watch, row, &path);
	timer->paths.items[row] = buffer_take_text(&path);
	if (timer->has_lost)
		deliver_caveat(timer, row, start_ns);
}

static uint32_t parent_of(const struct region_timer *timer, uint32_t row)
{
	uint32_t parent = __atomic_load_n(&timer->watch->area->rows[row].parent, __ATOMIC_RELAXED);
	return parent < REGION_ROWS ? parent : 0;
}

/* After a fork or a loss, the thread is in regions that it was not seen to begin. */
static void resume_in(struct region_timer *timer, struct open_regions *open, uint32_t row)
{
	uint32_t chain[REGION_DEPTH_MAX];
	size_t depth = 0;
	for (; row && depth < ARRAY_SIZE(chain); row = parent_of(timer, row))
		chain[depth++] = row;
	open->count = 0;
	open->is_stale = false;
	while (depth--)
		open_region(timer, open, chain[depth], 0);
}

void region_timer_abandon(struct region_timer *timer, struct open_regions *open, uint32_t tid)
{
	vector_for_each(region, open)
		if (region->start_ns)
			deliver(timer, tid, region->start_ns,
				(struct raw_call){ RAW_CALL_UNTIMED, .id = region->row });
	open->count = 0;
}

void region_timer_change(struct region_timer *timer, struct open_regions *open, uint32_t tid,
			 uint32_t row, uint64_t time_ns)
{
	if (row >= REGION_ROWS) {
		for (uint32_t each = 0; !timer->has_lost && each < timer->paths.count; each++)
			if (timer->paths.items[each])
				deliver_caveat(timer, each, time_ns);
		region_timer_abandon(timer, open, tid);
		timer->has_lost = open->is_stale = true;
		return;
	}
	size_t depth = open->count;
	while (depth && open->items[depth - 1].row != row)
		depth--;
	if (!open->is_stale && (depth || !row)) {
		while (open->count > depth) {
			struct open_region ended = open->items[--open->count];
			if (ended.start_ns)
				deliver(timer, tid, time_ns,
					(struct raw_call){ RAW_CALL_RETURNED, .id = ended.row,
							   .duration_ns = elapsed_ns(ended.start_ns,
										     time_ns) });
		}
	} else if (!open->is_stale && open->count < REGION_DEPTH_MAX &&
		   parent_of(timer, row) == (open->count ? vector_last(open)->row : 0)) {
		open_region(timer, open, row, time_ns);
	} else {
		resume_in(timer, open, row);
	}
}
