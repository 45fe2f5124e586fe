#include "capture/perf/ring.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"

static void sift_down(struct stream **heap, size_t count, size_t at)
{
	struct stream *moving = heap[at];
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && heap[child + 1]->next_ns < heap[child]->next_ns)
			child++;
		if (moving->next_ns <= heap[child]->next_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static void swap_streams(struct stream **a, struct stream **b)
{
	struct stream *first = *a;
	*a = *b;
	*b = first;
}

static bool is_due(struct stream *stream, uint64_t until_ns)
{
	stream->next_ns = stream->peek(stream);
	return stream->next_ns != STREAM_EMPTY && stream->next_ns <= until_ns;
}

void streams_merge(struct stream_list *streams, uint64_t until_ns)
{
	struct stream **heap = streams->items;
	size_t count = 0;
	for (size_t i = 0; i < streams->count; i++)
		if (is_due(heap[i], until_ns))
			swap_streams(&heap[i], &heap[count++]);
	for (size_t i = count / 2; i-- > 0;)
		sift_down(heap, count, i);

	while (count) {
		heap[0]->pop(heap[0]);
		if (!is_due(heap[0], until_ns))
			swap_streams(&heap[0], &heap[--count]);
		sift_down(heap, count, 0);
	}
}

uint64_t streams_catch_up(struct stream_list *streams)
{
	uint64_t now_ns = clock_now_ns();
	streams_merge(streams, now_ns);
	return now_ns;
}

/* The tail shares a cache line with the kernel's head, so it is not written for every record. */
static void release_space(struct perf_ring *ring)
{
	if (ring->released != ring->tail)
		__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
	ring->released = ring->tail;
}

static struct cursor ring_bytes(struct perf_ring *ring, size_t position, size_t size)
{
	size_t start = position & (ring->size - 1);
	const uint8_t *bytes = ring->data + start;
	if (size > ring->size - start) {
		ring->joined.count = 0;
		buffer_append(&ring->joined, bytes, ring->size - start);
		buffer_append(&ring->joined, ring->data, size - (ring->size - start));
		bytes = ring->joined.items;
	}
	struct cursor cursor = cursor_over(bytes, size);
	cursor.big_endian = BYTE_ORDER == BIG_ENDIAN;
	return cursor;
}

/* The record at `position`; an empty one if its size makes no sense. */
static struct cursor record_at(struct perf_ring *ring, size_t position, size_t head)
{
	struct cursor header = ring_bytes(ring, position, sizeof(struct perf_event_header));
	cursor_seek(&header, offsetof(struct perf_event_header, size));
	size_t size = cursor_u16(&header);
	bool fits = size >= header.size && size <= head - position && size <= ring->size;
	return ring_bytes(ring, position, fits ? size : 0);
}

static uint64_t ring_peek(struct stream *stream)
{
	struct perf_ring *ring = CONTAINER_OF(stream, struct perf_ring, stream);
	if (ring->tail == ring->head) {
		release_space(ring);
		ring->head = (size_t)__atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
		if (ring->tail == ring->head)
			return STREAM_EMPTY;
	}
	ring->record = record_at(ring, ring->tail, ring->head);
	if (!ring->record.size) {
		ring->decoder->damaged++;
		ring->tail = ring->head;
		return STREAM_EMPTY;
	}
	return perf_record_time(ring->decoder, &ring->record);
}

static void ring_pop(struct stream *stream)
{
	struct perf_ring *ring = CONTAINER_OF(stream, struct perf_ring, stream);
	if (!ring->intercept || !ring->intercept(ring, ring->record))
		perf_decode(ring->decoder, &ring->record, ring->cpu, ring->sink);
	ring->tail += ring->record.size;
	if (ring->tail - ring->released >= ring->size / 32)
		release_space(ring);
}

static void deliver_preview(void *sink, const struct raw_event *event)
{
	struct raw_event preview = *event;
	preview.kind = RAW_MAP_SOON;
	raw_deliver(sink, &preview);
}

void perf_ring_preview_maps(struct perf_ring *ring, const struct raw_sink *sink)
{
	size_t head = (size_t)__atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	if (head - ring->previewed > head - ring->tail)
		ring->previewed = ring->tail;
	while (ring->previewed != head) {
		struct cursor record = record_at(ring, ring->previewed, head), type = record;
		if (cursor_u32(&type) == PERF_RECORD_MMAP2)
			perf_decode(ring->decoder, &record, ring->cpu,
				    &(struct raw_sink){ deliver_preview, (void *)sink });
		ring->previewed = record.size ? ring->previewed + record.size : head;
	}
}

struct error *perf_ring_init(struct perf_ring *ring, int fd, uint32_t cpu, size_t size,
			     struct perf_decoder *decoder, const struct raw_sink *sink)
{
	size_t page_size = (size_t)getpagesize();
	void *memory = mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED) {
		struct error *err = error_from_errno(errno, "mapping a ring buffer");
		close(fd);
		return err;
	}
	*ring = (struct perf_ring){
		.stream = { .peek = ring_peek, .pop = ring_pop },
		.fd = fd,
		.cpu = cpu,
		.decoder = decoder,
		.sink = sink,
		.page = memory,
		.data = (uint8_t *)memory + page_size,
		.size = size,
	};
	return NULL;
}

void perf_ring_deinit(struct perf_ring *ring)
{
	if (!ring->page)
		return;
	munmap(ring->page, (size_t)getpagesize() + ring->size);
	close(ring->fd);
	vector_deinit(&ring->joined);
	ring->page = NULL;
}
