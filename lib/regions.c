/* Each thread's stack of open regions. */
#include <errno.h>
#include <hotwait.h>
#include <pthread.h>

#include "lib/region_meter.h"
#include "lib/region_writer.h"

struct open_region {
	uint64_t hash; /* of its name */
	uint32_t row; /* 0 where it has none */
	bool is_charged; /* false where it began before a fork */
};

struct region_thread {
	uint32_t tid;
	size_t depth; /* may exceed REGION_DEPTH_MAX */
	bool busy; /* a signal handler must not enter again */
	bool dropping;
	bool calibrating;
	bool has_meter;
	struct open_region open[REGION_DEPTH_MAX];
	struct region_meter meter;
	struct meter_values starts[]; /* for each open region, when counting */
};

/* Whether the process is watched is settled once, by its first region. */
static bool unwatched;
static struct region_area *area;
static bool counting;
static pthread_key_t thread_key;

static void thread_destroy(void *context)
{
	struct region_thread *thread = context;
	region_meter_close(&thread->meter);
	free(thread);
}

static uint32_t current_row(const struct region_thread *thread)
{
	for (size_t depth = MIN(thread->depth, REGION_DEPTH_MAX); depth--;) {
		if (thread->open[depth].row)
			return thread->open[depth].row;
	}
	return 0;
}

/* The child is still inside its parent's regions, but has an id and counters of its own. */
static void after_fork(void)
{
	struct region_thread *thread = pthread_getspecific(thread_key);
	if (!thread)
		return;
	thread->tid = (uint32_t)gettid();
	thread->has_meter = false;
	region_meter_close(&thread->meter);
	for (size_t i = 0; i < REGION_DEPTH_MAX; i++)
		thread->open[i].is_charged = false;
	if (!counting)
		region_area_publish(area, thread->tid, current_row(thread), &thread->dropping);
}

static void attach(void)
{
	struct region_area *found = region_area_attach();
	if (found && !pthread_key_create(&thread_key, thread_destroy)) {
		area = found;
		counting = area->mode == REGIONS_COUNTED;
		pthread_atfork(NULL, NULL, after_fork);
	} else {
		__atomic_store_n(&unwatched, true, __ATOMIC_RELAXED);
	}
}

static void start_meter(struct region_thread *thread)
{
	char events[sizeof(area->events)];
	snprintf(events, sizeof(events), "%.*s", (int)sizeof(events) - 1, area->events);
	thread->meter = (struct region_meter){ 0 };
	region_meter_open(&thread->meter, events);
	thread->has_meter = true;

	size_t depth = thread->depth;
	thread->depth = 0;
	thread->calibrating = true;
	thread->busy = false;
	region_meter_calibrate(&thread->meter);
	thread->busy = true;
	thread->calibrating = false;
	thread->depth = depth;
	region_meter_resume(&thread->meter);
}

static struct region_thread *this_thread(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, attach);
	if (!area)
		return NULL;
	struct region_thread *thread = pthread_getspecific(thread_key);
	if (thread)
		return thread;

	thread = calloc(1, sizeof(*thread) +
				   (counting ? REGION_DEPTH_MAX * sizeof(*thread->starts) : 0));
	if (!thread || pthread_setspecific(thread_key, thread)) {
		free(thread);
		return NULL;
	}
	thread->tid = (uint32_t)gettid();
	return thread;
}

static void push_region(struct region_thread *thread, const char *name)
{
	uint32_t row = 0;
	if (thread->depth < REGION_DEPTH_MAX) {
		uint64_t hash = region_hash(name);
		row = region_area_intern(area, current_row(thread), name, hash);
		thread->open[thread->depth] = (struct open_region){ hash, row, row && counting };
		if (counting)
			thread->starts[thread->depth] = thread->meter.total;
	}
	thread->depth++;
	if (!row)
		__atomic_fetch_add(&area->dropped, 1, __ATOMIC_RELAXED);
}

static void pop_region(struct region_thread *thread, const char *name)
{
	if (thread->depth > REGION_DEPTH_MAX) {
		thread->depth--;
		return;
	}
	uint64_t hash = region_hash(name);
	size_t found = thread->depth;
	while (found && thread->open[found - 1].hash != hash)
		found--;
	if (!found)
		__atomic_fetch_add(&area->unmatched, 1, __ATOMIC_RELAXED);

	while (found && thread->depth >= found) {
		const struct open_region *region = &thread->open[--thread->depth];
		if (region->is_charged)
			region_meter_charge(&thread->meter, &thread->starts[thread->depth],
					    &area->totals[region->row]);
	}
}

/* Every way in and out of here runs the same instructions as in calibration. */
static __attribute__((noinline)) void change_region(const char *name, bool begins)
{
	int errnum = errno;
	struct region_thread *thread = name ? this_thread() : NULL;
	if (thread && !thread->busy) {
		thread->busy = true;
		if (counting && !thread->has_meter)
			start_meter(thread);
		if (counting && thread->depth)
			region_meter_pause(&thread->meter);

		if (thread->calibrating)
			thread->depth = begins;
		else if (begins)
			push_region(thread, name);
		else
			pop_region(thread, name);

		if (!counting)
			region_area_publish(area, thread->tid, current_row(thread),
					    &thread->dropping);
		else if (thread->depth)
			region_meter_resume(&thread->meter);
		thread->busy = false;
	}
	errno = errnum;
}

void hotwait_region_begin(const char *name)
{
	if (!__atomic_load_n(&unwatched, __ATOMIC_RELAXED))
		change_region(name, true);
}

void hotwait_region_end(const char *name)
{
	if (!__atomic_load_n(&unwatched, __ATOMIC_RELAXED))
		change_region(name, false);
}
