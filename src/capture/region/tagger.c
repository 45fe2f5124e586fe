#include "capture/region/tagger.h"

#include "base/clock.h"
#include "base/map.h"
#include "capture/method.h"
#include "capture/region/timing.h"

/* A program that does nothing but change regions fills the ring in about twice this. */
#define COLLECT_INTERVAL_NS (5 * NS_PER_MS)
/* A writer that has not finished its record after this long has been killed or stopped. */
#define WRITER_PATIENCE_NS (500 * NS_PER_MS)
/* Past this many changes from beyond the newest event, the programs have to drop some. */
#define PENDING_MAX (4 << 20)

struct change {
	uint64_t time_ns;
	uint32_t row;
};

struct timeline {
	VECTOR(struct change) changes;
	size_t next; /* the first that has not happened yet */
	uint32_t row, delivered_row;
	uint32_t tid;
	struct open_regions open;
};

DEFINE_MAP(timeline_map, uint32_t, struct timeline);

struct region_tagger {
	struct raw_sink input;
	const struct raw_sink *output;
	struct region_watch watch;
	struct region_timer timer;
	struct timeline_map threads;
	uint64_t tail;
	uint64_t event_ns; /* the time of the newest event */
	uint64_t stalled_ns; /* since when the record at `tail` has been unfinished, or 0 */
	size_t pending;
	bool noted_loss;
	struct buffer path;
};

static struct timeline *timeline_of(struct region_tagger *tagger, uint32_t tid)
{
	struct timeline *thread = timeline_map_insert(&tagger->threads, tid, NULL);
	thread->tid = tid;
	return thread;
}

static void timeline_deinit(struct timeline *thread)
{
	vector_deinit(&thread->changes);
	vector_deinit(&thread->open);
}

static void advance(struct region_tagger *tagger, struct timeline *thread, uint64_t time_ns)
{
	struct change *changes = thread->changes.items;
	for (; thread->next < thread->changes.count && changes[thread->next].time_ns <= time_ns;
	     tagger->pending--) {
		struct change change = changes[thread->next++];
		thread->row = change.row;
		region_timer_change(&tagger->timer, &thread->open, thread->tid, change.row,
				    change.time_ns);
	}
	if (thread->next > thread->changes.count / 2) {
		thread->changes.count -= thread->next;
		memmove(changes, changes + thread->next, thread->changes.count * sizeof(*changes));
		thread->next = 0;
	}
}

static bool has_waited_enough(struct region_tagger *tagger)
{
	uint64_t now_ns = clock_now_ns();
	tagger->stalled_ns = tagger->stalled_ns ?: now_ns;
	return now_ns - tagger->stalled_ns > WRITER_PATIENCE_NS;
}

static void drain(struct region_tagger *tagger)
{
	struct region_area *area = tagger->watch.area;
	uint64_t head = __atomic_load_n(&area->head, __ATOMIC_RELAXED);
	if (head == tagger->tail || head - tagger->tail > REGION_RING_SIZE)
		return;

	for (; tagger->tail != head; tagger->tail++, tagger->stalled_ns = 0) {
		const struct region_change *slot = &area->ring[tagger->tail % REGION_RING_SIZE];
		if (__atomic_load_n(&slot->sequence, __ATOMIC_ACQUIRE) != tagger->tail + 1) {
			if (has_waited_enough(tagger))
				continue;
			break;
		}
		struct change change = { slot->time_ns, slot->row };
		if (tagger->pending >= PENDING_MAX && change.time_ns > tagger->event_ns)
			break;
		struct timeline *thread = timeline_of(tagger, slot->tid);
		vector_push(&thread->changes, change);
		tagger->pending++;
		/* Events may be a little out of order, but not by a second. */
		advance(tagger, thread, elapsed_ns(NS_PER_S, tagger->event_ns));
	}
	__atomic_store_n(&area->tail, tagger->tail, __ATOMIC_RELEASE);
}

static void deliver_region(struct region_tagger *tagger, const struct raw_event *before,
			   uint32_t row)
{
	tagger->path.count = 0;
	if (row == REGION_LOST)
		buffer_append_text(&tagger->path, "[lost]");
	else
		region_watch_path(&tagger->watch, row, &tagger->path);
	struct raw_event event = { RAW_REGION,	    before->pid,
				   before->tid,	    before->cpu,
				   before->time_ns, .region = { buffer_text(&tagger->path) } };
	raw_deliver(tagger->output, &event);

	if (row == REGION_LOST && !tagger->noted_loss)
		capture_note(tagger->output, "lost-regions",
			     "Regions changed faster than they could be followed, so some time is "
			     "in the region [lost]. Mark fewer, longer regions.");
	tagger->noted_loss |= row == REGION_LOST;
}

static void tag(struct region_tagger *tagger, const struct raw_event *event)
{
	tagger->event_ns = MAX(tagger->event_ns, event->time_ns);
	drain(tagger);
	struct timeline *thread = timeline_map_find(&tagger->threads, event->tid);
	if (!thread)
		return;
	advance(tagger, thread, event->time_ns);

	if (event->kind == RAW_EXIT || (event->kind == RAW_NAME && event->name.exec)) {
		thread->row = 0;
		region_timer_abandon(&tagger->timer, &thread->open, event->tid);
	}
	if (event->kind != RAW_EXIT && thread->row != thread->delivered_row)
		deliver_region(tagger, event, thread->row);
	thread->delivered_row = thread->row;
	if (event->kind == RAW_EXIT && thread->next == thread->changes.count) {
		timeline_deinit(thread);
		timeline_map_remove(&tagger->threads, event->tid);
	}
}

/* The child's first change only repeats where its parent was. */
static void follow_fork(struct region_tagger *tagger, const struct raw_event *event)
{
	drain(tagger);
	struct timeline *parent = timeline_map_find(&tagger->threads, event->fork.parent_tid);
	if (!parent || event->pid == event->fork.parent_pid)
		return;
	advance(tagger, parent, event->time_ns);
	if (parent->open.count)
		timeline_of(tagger, event->tid)->open.is_stale = true;
}

static void pass_on(void *context, const struct raw_event *event)
{
	struct region_tagger *tagger = context;
	enum raw_kind kind = event->kind;
	if (region_watch_is_used(&tagger->watch) &&
	    (kind == RAW_SAMPLE || kind == RAW_WAIT || kind == RAW_SWITCH || kind == RAW_TOTALS ||
	     kind == RAW_NAME || kind == RAW_EXIT || kind == RAW_HEAP))
		tag(tagger, event);
	else if (kind == RAW_FORK && region_watch_is_used(&tagger->watch))
		follow_fork(tagger, event);
	raw_deliver(tagger->output, event);
}

struct region_tagger *region_tagger_create(const struct raw_sink *sink)
{
	struct region_tagger *tagger = NEW(struct region_tagger);
	tagger->input = (struct raw_sink){ pass_on, tagger };
	tagger->output = sink;
	tagger->timer = (struct region_timer){ &tagger->watch, sink };
	error_discard(region_watch_init(&tagger->watch, REGIONS_TRACED, ""));
	return tagger;
}

void region_tagger_destroy(struct region_tagger *tagger)
{
	if (!tagger)
		return;
	map_for_each(timeline_map, thread, &tagger->threads)
		timeline_deinit(&thread->value);
	timeline_map_deinit(&tagger->threads);
	region_timer_deinit(&tagger->timer);
	region_watch_deinit(&tagger->watch);
	vector_deinit(&tagger->path);
	free(tagger);
}

const struct raw_sink *region_tagger_sink(struct region_tagger *tagger)
{
	return &tagger->input;
}

char *const *region_tagger_environment(const struct region_tagger *tagger)
{
	return tagger->watch.environment;
}

uint64_t region_tagger_collect(struct region_tagger *tagger)
{
	if (!region_watch_is_used(&tagger->watch))
		return UINT64_MAX;
	drain(tagger);
	return clock_now_ns() + COLLECT_INTERVAL_NS;
}

void region_tagger_finish(struct region_tagger *tagger)
{
	if (!region_watch_is_used(&tagger->watch))
		return;
	drain(tagger);
	map_for_each(timeline_map, thread, &tagger->threads) {
		advance(tagger, &thread->value, tagger->event_ns);
		region_timer_abandon(&tagger->timer, &thread->value.open, thread->key);
	}
}
