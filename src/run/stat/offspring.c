#include "run/stat/offspring.h"

#include <sys/ioctl.h>

#define REPORT_RING_SIZE (64 << 10)
#define TASK_RING_SIZE (128 << 10)

struct descendant {
	uint32_t tid;
	char comm[16];
	struct counter_reading *readings; /* by id; NULL until it reports */
};

struct offspring {
	const struct counters *counters;
	struct feed feed;
	VECTOR(struct descendant) threads; /* in order of birth */
	struct index_map by_tid; /* the latest to have had it */
	struct index_map index_by_kernel_id;
	int anchor_fd;
	bool lost, child_ended, child_reported;
};

void offspring_prepare(struct perf_event_attr *attr)
{
	attr->inherit_stat = 1;
	attr->read_format |= PERF_FORMAT_ID;
	attr->watermark = 1;
	attr->wakeup_watermark = REPORT_RING_SIZE / 32;
	feed_prepare(attr);
}

static struct descendant *add_thread(struct offspring *offspring, uint32_t tid)
{
	*index_map_insert(&offspring->by_tid, tid, NULL) = (uint32_t)offspring->threads.count;
	return vector_push(&offspring->threads, (struct descendant){ .tid = tid });
}

static struct descendant *thread_of(struct offspring *offspring, uint32_t tid)
{
	const uint32_t *index = index_map_find(&offspring->by_tid, tid);
	return index ? &offspring->threads.items[*index] : add_thread(offspring, tid);
}

static void follow_task(void *context, const struct raw_event *event)
{
	struct offspring *offspring = context;
	if (event->kind == RAW_FORK) {
		struct descendant parent = *thread_of(offspring, event->fork.parent_tid);
		memcpy(add_thread(offspring, event->tid)->comm, parent.comm, sizeof(parent.comm));
	} else if (event->kind == RAW_NAME) {
		struct descendant *thread = thread_of(offspring, event->tid);
		snprintf(thread->comm, sizeof(thread->comm), "%s", event->name.comm);
	}
	offspring->lost |= event->kind == RAW_LOST;
	offspring->child_ended |=
		event->kind == RAW_EXIT && event->tid != offspring->threads.items[0].tid;
}

static void take_report(void *context, uint32_t cpu, struct cursor body)
{
	struct offspring *offspring = context;
	cursor_u32(&body); /* the process */
	uint32_t tid = cursor_u32(&body);
	struct counter_reading reading;
	reading.value = cursor_u64(&body);
	reading.enabled_ns = cursor_u64(&body);
	reading.running_ns = cursor_u64(&body);
	const uint32_t *index = index_map_find(&offspring->index_by_kernel_id, cursor_u64(&body));
	if (body.failed || !index)
		return;

	offspring->child_reported = true;
	struct descendant *thread = thread_of(offspring, tid);
	if (!thread->readings)
		thread->readings = mem_alloc(offspring->counters->plan->events.id_count,
					     sizeof(*thread->readings));
	const struct event *event = &offspring->counters->plan->events.items[*index];
	counters_add_part(event, reading, &thread->readings[event->id]);
}

/*
 * A report is written on whichever CPU its thread ends on, and a ring takes one writer at a time.
 * The kernel holds a lock for each event meanwhile, so each event gets a ring of its own.
 */
static struct error *connect_rings(struct offspring *offspring, size_t place_index)
{
	const struct counters *counters = offspring->counters;
	const struct event_list *events = &counters->plan->events;
	struct event_place place = counters->scope->places.items[place_index];
	for (size_t i = 0; i < events->count; i++) {
		int fd = counters->fds[place_index * events->count + i];
		uint64_t kernel_id;
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &kernel_id))
			continue;
		TRY(feed_map(&offspring->feed, fd, (uint32_t)place.cpu, REPORT_RING_SIZE));
		*index_map_insert(&offspring->index_by_kernel_id, kernel_id, NULL) = (uint32_t)i;
	}
	int ring_fd;
	return feed_add_task_ring(&offspring->feed, place, counters->scope->inherit, TASK_RING_SIZE,
				  &ring_fd);
}

/*
 * Tasks with the same events trade them at a context switch, and whoever ends up with the originals
 * reports nothing. One event that is not inherited keeps those with the main thread.
 */
static struct error *drop_anchor(struct offspring *offspring)
{
	struct event_place place = offspring->counters->scope->places.items[0];
	offspring->anchor_fd = -1;
	return event_attempt(&(struct event){ .attr = EVENT_DUMMY_ATTR }, place,
			     &offspring->anchor_fd);
}

struct error *offspring_create(const struct counters *counters, struct offspring **out)
{
	struct offspring *offspring = NEW(struct offspring);
	offspring->counters = counters;
	offspring->feed = (struct feed){ .take = take_report, .sink = { follow_task, offspring } };
	add_thread(offspring, (uint32_t)counters->scope->places.items[0].pid);
	struct error *err = drop_anchor(offspring) ?: feed_init(&offspring->feed);
	for (size_t place = 0; !err && place < counters->scope->places.count; place++)
		err = connect_rings(offspring, place);
	if (err) {
		offspring_destroy(offspring);
		return error_wrap(err, "cannot count each thread");
	}
	*out = offspring;
	return NULL;
}

void offspring_destroy(struct offspring *offspring)
{
	if (!offspring)
		return;
	feed_deinit(&offspring->feed);
	fd_close(&offspring->anchor_fd);
	vector_for_each(thread, &offspring->threads)
		free(thread->readings);
	vector_deinit(&offspring->threads);
	index_map_deinit(&offspring->by_tid);
	index_map_deinit(&offspring->index_by_kernel_id);
	free(offspring);
}

struct feed *offspring_feed(struct offspring *offspring)
{
	return &offspring->feed;
}

static void take_away(struct counter_reading *whole, struct counter_reading part)
{
	whole->value -= MIN(whole->value, part.value);
	whole->enabled_ns -= MIN(whole->enabled_ns, part.enabled_ns);
	whole->running_ns -= MIN(whole->running_ns, part.running_ns);
}

struct error *offspring_fill(struct offspring *offspring, const struct counter_reading *totals,
			     struct stat_table *table)
{
	feed_drain(&offspring->feed);
	if (offspring->child_ended && !offspring->child_reported)
		return error_advise(
			error_create(
				"this kernel does not report a thread's counts as it ends, so there are only totals"),
			"start the program first, and use --per-thread with -p");
	const struct event_list *events = &offspring->counters->plan->events;
	struct descendant *main_thread = offspring->threads.items;
	free(main_thread->readings);
	main_thread->readings = mem_copy(totals, events->id_count * sizeof(*totals));
	vector_for_each(thread, &offspring->threads) {
		for (size_t id = 0;
		     thread != main_thread && thread->readings && id < events->id_count; id++)
			take_away(&main_thread->readings[id], thread->readings[id]);
	}

	vector_for_each(thread, &offspring->threads) {
		if (!thread->readings)
			continue;
		struct stat_row *row = stat_table_add_row(table, thread->comm, thread->tid);
		for (size_t id = 0; id < events->id_count; id++) {
			if (!table->events.items[id].reason)
				stat_count_add_reading(&row->counts[id], thread->readings[id],
						       event_list_named(events, id)->scale);
		}
	}
	return offspring->lost ?
		       error_create(
			       "some threads ended too fast to be told apart; they are in the first row") :
		       NULL;
}
