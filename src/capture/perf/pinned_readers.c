#include "capture/perf/pinned_readers.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/thread.h"
#include "capture/frames/reader.h"
#include "capture/priority.h"
#include "capture/procfs.h"

/* A reader that wakes later than this has not preempted the target. */
#define LATE_NS (400 * NS_PER_US)
/* A target that has not run since the sample still has these bytes at its stack pointer. */
#define COMPARED_BYTES 256
/* After this many samples of a thread without a reading, one is delivered all the same. */
#define SKIPPED_MAX 100
#define READINGS_MAX 1024

struct reading {
	uint64_t time_ns;
	uint64_t *words;
	uint32_t count;
};

struct reader {
	struct pinned_readers *all;
	const struct perf_ring *ring;
	pthread_t thread;
	struct perf_decoder decoder;
	struct buffer joined;
	struct frame_reader *frames;
	VECTOR(struct reading) readings; /* under `all->lock` */
};

/* The samples of a thread that were not delivered. */
struct skipped {
	uint64_t period;
	uint32_t count;
	bool was_read;
};

DEFINE_MAP(skipped_map, uint32_t, struct skipped);
DEFINE_MAP(reader_map, uint32_t, struct reader *);

struct pinned_readers {
	struct frame_programs *programs;
	const struct perf_feed *feed;
	int epoll_fd, wake_fd, quit_fd;
	pthread_mutex_t lock;
	struct reader_map by_cpu;
	struct skipped_map threads; /* by tid */
	struct skipped_map exited; /* by pid: what its threads left */
	uint64_t *delivered; /* the words of the last reading */
};

static bool stands_still(const struct raw_event *event)
{
	const struct raw_stack *stack = &event->sample.stack;
	if (!stack->registers || !stack->size)
		return true;
	uint8_t now[COMPARED_BYTES];
	size_t size = MIN(stack->size, sizeof(now));
	uint64_t from = stack->registers->values[arch_info(stack->registers->arch)->stack_pointer];
	return procfs_read_memory(event->tid, from, size, now) == size &&
	       memcmp(now, stack->bytes, size) == 0;
}

static long own_switches(void)
{
	struct rusage usage = { 0 };
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void read_frames(void *context, const struct raw_event *event)
{
	struct reader *reader = context;
	long switches = own_switches();
	if (event->kind != RAW_SAMPLE || clock_now_ns() > event->time_ns + LATE_NS)
		return;
	struct raw_stack stack = { 0 };
	frame_reader_read(reader->frames, event->pid, event->tid, &stack);
	if (!stack.reading || !stands_still(event) || own_switches() != switches)
		return;
	pthread_mutex_lock(&reader->all->lock);
	if (reader->readings.count < READINGS_MAX)
		vector_push(&reader->readings,
			    { event->time_ns,
			      mem_copy(stack.reading, stack.reading_count * sizeof(uint64_t)),
			      stack.reading_count });
	pthread_mutex_unlock(&reader->all->lock);
}

static struct cursor bytes_at(struct reader *reader, size_t position, size_t size)
{
	const struct perf_ring *ring = reader->ring;
	size_t start = position & (ring->size - 1);
	if (size <= ring->size - start)
		return cursor_over(ring->data + start, size);
	reader->joined.count = 0;
	buffer_append(&reader->joined, ring->data + start, ring->size - start);
	buffer_append(&reader->joined, ring->data, size - (ring->size - start));
	return cursor_over(reader->joined.items, size);
}

/* The recorder empties the ring meanwhile. Returns how much it has still to take. */
static size_t read_newest(struct reader *reader)
{
	const struct perf_ring *ring = reader->ring;
	size_t tail = (size_t)__atomic_load_n(&ring->page->data_tail, __ATOMIC_ACQUIRE);
	size_t head = (size_t)__atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	struct perf_event_header header;
	for (size_t at = tail; at != head && head - at <= ring->size; at += header.size) {
		memcpy(&header, bytes_at(reader, at, sizeof(header)).data, sizeof(header));
		if (header.size < sizeof(header))
			break;
		if (at + header.size != head || header.type != PERF_RECORD_SAMPLE)
			continue;
		struct cursor record = bytes_at(reader, at, header.size);
		perf_decode(&reader->decoder, &record, ring->cpu,
			    &(struct raw_sink){ read_frames, reader });
	}
	return head - tail;
}

static void *run_reader(void *context)
{
	struct reader *reader = context;
	priority_raise(&(struct priority){ 0 });
	/* From another CPU it would read a running thread. It then only passes the wakes on. */
	bool is_pinned = priority_pin_to(reader->ring->cpu);
	struct pollfd fds[] = { { reader->ring->fd, POLLIN }, { reader->all->quit_fd, POLLIN } };
	while (poll(fds, ARRAY_SIZE(fds), -1) < 0 || !fds[1].revents) {
		if (fds[0].revents & ~POLLIN)
			fds[0].fd = -1;
		if (!is_pinned || read_newest(reader) >= reader->ring->size / 8)
			eventfd_write(reader->all->wake_fd, 1);
	}
	return NULL;
}

static void reader_destroy(struct reader *reader)
{
	vector_for_each(reading, &reader->readings)
		free(reading->words);
	vector_deinit(&reader->readings);
	vector_deinit(&reader->joined);
	perf_decoder_deinit(&reader->decoder);
	frame_reader_destroy(reader->frames);
	free(reader);
}

static void start_reader(struct pinned_readers *readers, const struct perf_ring *ring)
{
	struct reader *reader = NEW(struct reader);
	*reader = (struct reader){ readers, ring, .decoder.arch = ARCH_HOST,
				   .frames = frame_reader_create(readers->programs) };
	perf_decoder_add_layout(&reader->decoder,
				perf_layout_from(&readers->feed->events.items[0].attr, 0));
	if (!thread_start(&reader->thread, run_reader, reader)) {
		reader_destroy(reader);
		return;
	}
	/* A ring tells only the first who asks that it has passed its watermark. */
	epoll_ctl(readers->epoll_fd, EPOLL_CTL_DEL, ring->fd, NULL);
	*reader_map_insert(&readers->by_cpu, ring->cpu, NULL) = reader;
}

static void see_program(void *context, uint32_t pid, const struct frame_program *program)
{
	struct pinned_readers *readers = context;
	if (!program)
		skipped_map_remove(&readers->exited, pid);
	if (!program || readers->wake_fd >= 0)
		return;
	readers->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	readers->quit_fd = eventfd(0, EFD_CLOEXEC);
	struct epoll_event readable = { .events = EPOLLIN };
	if (readers->quit_fd < 0 ||
	    epoll_ctl(readers->epoll_fd, EPOLL_CTL_ADD, readers->wake_fd, &readable) != 0)
		return;
	vector_for_each(ring, &readers->feed->rings)
		start_reader(readers, ring);
}

struct pinned_readers *pinned_readers_create(struct frame_programs *programs,
					     const struct perf_feed *feed, int epoll_fd)
{
	struct pinned_readers *readers = NEW(struct pinned_readers);
	*readers = (struct pinned_readers){ programs, feed, epoll_fd, -1, -1 };
	pthread_mutex_init(&readers->lock, NULL);
	frame_programs_listen(programs, see_program, readers);
	return readers;
}

void pinned_readers_destroy(struct pinned_readers *readers)
{
	if (!readers)
		return;
	frame_programs_listen(readers->programs, NULL, NULL);
	if (readers->quit_fd >= 0)
		eventfd_write(readers->quit_fd, 1);
	map_for_each(reader_map, entry, &readers->by_cpu) {
		pthread_join(entry->value->thread, NULL);
		reader_destroy(entry->value);
	}
	reader_map_deinit(&readers->by_cpu);
	skipped_map_deinit(&readers->threads);
	skipped_map_deinit(&readers->exited);
	free(readers->delivered);
	pthread_mutex_destroy(&readers->lock);
	fd_close(&readers->wake_fd);
	fd_close(&readers->quit_fd);
	free(readers);
}

void pinned_readers_acknowledge(struct pinned_readers *readers)
{
	eventfd_t ignored;
	if (readers && readers->wake_fd >= 0)
		eventfd_read(readers->wake_fd, &ignored);
}

/* Gives the sample its reading, if it has one, and drops those that came too late for theirs. */
static void take_reading(struct pinned_readers *readers, struct reader *reader,
			 struct raw_event *event)
{
	pthread_mutex_lock(&readers->lock);
	size_t kept = 0;
	vector_for_each(reading, &reader->readings) {
		if (reading->time_ns > event->time_ns) {
			reader->readings.items[kept++] = *reading;
		} else if (reading->time_ns < event->time_ns) {
			free(reading->words);
		} else {
			free(readers->delivered);
			event->sample.stack.reading = readers->delivered = reading->words;
			event->sample.stack.reading_count = reading->count;
		}
	}
	reader->readings.count = kept;
	pthread_mutex_unlock(&readers->lock);
}

/* A thread's first reading stands for too little, by as much on average as a thread leaves. */
static void see_exit(struct pinned_readers *readers, const struct raw_event *event)
{
	const struct skipped *skipped = skipped_map_find(&readers->threads, event->tid);
	if (!skipped)
		return;
	skipped_map_insert(&readers->exited, event->pid, NULL)->period += skipped->period;
	skipped_map_remove(&readers->threads, event->tid);
}

bool pinned_readers_filter(struct pinned_readers *readers, struct raw_event *event)
{
	if (!readers || !reader_map_count(&readers->by_cpu))
		return true;
	if (event->kind == RAW_EXIT)
		see_exit(readers, event);
	struct reader **reader = reader_map_find(&readers->by_cpu, event->cpu);
	if (event->kind != RAW_SAMPLE || !reader)
		return true;
	take_reading(readers, *reader, event);
	if (!frame_programs_get(readers->programs, event->pid, NULL))
		return true;

	struct skipped *skipped = skipped_map_insert(&readers->threads, event->tid, NULL);
	skipped->period += event->sample.period;
	if (!event->sample.stack.reading && ++skipped->count < SKIPPED_MAX)
		return false;
	struct skipped *left = skipped_map_find(&readers->exited, event->pid);
	if (left && !skipped->was_read) {
		skipped->period += left->period;
		left->period = 0;
	}
	event->sample.period = skipped->period;
	event->sample.follows_skipped = skipped->count;
	*skipped = (struct skipped){ .was_read = true };
	return true;
}
