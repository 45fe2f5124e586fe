#include "capture/bpf/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>

static void skip_record(struct record_ring *ring, size_t size)
{
	size_t step = (BPF_RINGBUF_HDR_SZ + size + 7) & ~(size_t)7;
	__atomic_store_n(ring->consumed, *ring->consumed + step, __ATOMIC_RELEASE);
}

static uint64_t peek(struct stream *stream)
{
	struct record_ring *ring = CONTAINER_OF(stream, struct record_ring, stream);
	const uint8_t *data = (const uint8_t *)ring->produced + ring->page_size;
	while (*ring->consumed != __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE)) {
		const uint8_t *header = data + (*ring->consumed & (ring->size - 1));
		uint32_t length = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
		if (length & BPF_RINGBUF_BUSY_BIT)
			break;
		if (length & BPF_RINGBUF_DISCARD_BIT) {
			skip_record(ring, length & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT);
			continue;
		}
		ring->record = cursor_over(header + BPF_RINGBUF_HDR_SZ, length);
		return ((const struct record_head *)ring->record.data)->time_ns;
	}
	return STREAM_EMPTY;
}

static void pop(struct stream *stream)
{
	struct record_ring *ring = CONTAINER_OF(stream, struct record_ring, stream);
	translator_deliver(ring->translator, (const struct record_head *)ring->record.data,
			   ring->record.size);
	skip_record(ring, ring->record.size);
}

struct error *record_ring_init(struct record_ring *ring, int fd, size_t size,
			       struct translator *translator)
{
	size_t page_size = (size_t)getpagesize();
	*ring = (struct record_ring){ { peek, pop }, translator, size, page_size };
	void *consumed = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (consumed == MAP_FAILED)
		return error_from_errno(errno, "mapping the BPF ring");
	ring->consumed = consumed;
	void *produced = mmap(NULL, page_size + 2 * size, PROT_READ, MAP_SHARED, fd, page_size);
	if (produced == MAP_FAILED)
		return error_from_errno(errno, "mapping the BPF ring");
	ring->produced = produced;
	/* A target would inherit thousands of mapped pages, and pay to unmap them in its exec. */
	madvise(produced, page_size + 2 * size, MADV_DONTFORK);
	return NULL;
}

void record_ring_deinit(struct record_ring *ring)
{
	if (ring->consumed)
		munmap(ring->consumed, ring->page_size);
	if (ring->produced)
		munmap((void *)ring->produced, ring->page_size + 2 * ring->size);
}
