#include "run/stat/offspring.h"

#include <errno.h>
#include <sys/ioctl.h>

#define RING_SIZE (256 << 10)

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
	struct index_map id_by_kernel_id;
	bool lost;
};

void offspring_prepare(struct perf_event_attr *attr)
{
	attr->inherit_stat = 1;
	attr->read_format |= PERF_FORMAT_ID;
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
	const uint32_t *id = index_map_find(&offspring->id_by_kernel_id, cursor_u64(&body));
	if (body.failed || !id)
		return;

	struct descendant *thread = thread_of(offspring, tid);
	if (!thread->readings)
		thread->readings = mem_alloc(offspring->counters->plan->events.id_count,
					     sizeof(*thread->readings));
	reading_add_part(&thread->readings[*id], reading);
}

/*
 * A report is written on whichever CPU its thread ends on, and a ring takes one writer at a time.
 * The kernel holds a lock for each event meanwhile, so each event gets a ring of its own.
 */
static struct error *connect_rings(struct offspring *offspring)
{
	const struct counters *counters = offspring->counters;
	struct event_place place = counters->scope->places.items[0];
	for (size_t i = 0; i < counters->plan->events.count; i++) {
		int fd = counters->fds[i], ring_fd;
		uint64_t kernel_id;
		if (fd < 0)
			continue;
		TRY(feed_add_ring(&offspring->feed, place, false, RING_SIZE / 2, &ring_fd));
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) ||
		    ioctl(fd, PERF_EVENT_IOC_ID, &kernel_id))
			return error_from_errno(errno, "connecting a ring buffer");
		*index_map_insert(&offspring->id_by_kernel_id, kernel_id,
				  NULL) = (uint32_t)counters->plan->events.items[i].id;
	}

	AUTO(vector_deinit) struct cpu_list cpus = { 0 };
	cpu_list_online(&cpus);
	vector_for_each(cpu, &cpus) {
		int ring_fd;
		place.cpu = (int)*cpu;
		TRY(feed_add_ring(&offspring->feed, place, counters->scope->inherit, RING_SIZE,
				  &ring_fd));
	}
	return NULL;
}

struct error *offspring_create(const struct counters *counters, struct offspring **out)
{
	struct offspring *offspring = NEW(struct offspring);
	offspring->counters = counters;
	offspring->feed = (struct feed){ .take = take_report, .sink = { follow_task, offspring } };
	add_thread(offspring, (uint32_t)counters->scope->places.items[0].pid);
	struct error *err = feed_init(&offspring->feed) ?: connect_rings(offspring);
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
	vector_for_each(thread, &offspring->threads)
		free(thread->readings);
	vector_deinit(&offspring->threads);
	index_map_deinit(&offspring->by_tid);
	index_map_deinit(&offspring->id_by_kernel_id);
	free(offspring);
}

struct feed *offspring_feed(struct offspring *offspring)
{
	return &offspring->feed;
}

bool offspring_fill(struct offspring *offspring, const struct counter_reading *totals,
		    struct stat_table *table)
{
	feed_drain(&offspring->feed);
	const struct event_list *events = &offspring->counters->plan->events;
	struct descendant *main_thread = offspring->threads.items;
	free(main_thread->readings);
	main_thread->readings = mem_copy(totals, events->id_count * sizeof(*totals));
	vector_for_each(thread, &offspring->threads) {
		for (size_t id = 0;
		     thread != main_thread && thread->readings && id < events->id_count; id++)
			main_thread->readings[id] = reading_since(thread->readings[id],
								  main_thread->readings[id]);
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
	return !offspring->lost;
}
