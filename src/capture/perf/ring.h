/* The kernel's ring buffers, and merging them, and any other stream of events, in time order. */
#ifndef CAPTURE_PERF_RING_H
#define CAPTURE_PERF_RING_H

#include "base/error.h"
#include "capture/perf/decode.h"

#define STREAM_EMPTY UINT64_MAX

/* Anything that holds events in time order. Embed it, and use CONTAINER_OF(). */
struct stream {
	/* The time of the first event that is there now, or STREAM_EMPTY. */
	uint64_t (*peek)(struct stream *stream);
	/* Delivers the event that was last peeked at, and drops it. */
	void (*pop)(struct stream *stream);
	uint64_t next_ns; /* the merge's own */
};

DEFINE_VECTOR(stream_list, struct stream *);

/*
 * Delivers all events up to `until_ns`, which must have passed: then nothing is delivered ahead of
 * what caused it. An event that another CPU is still writing comes in the next merge, a few
 * microseconds out of order. Reorders the list.
 */
void streams_merge(struct stream_list *streams, uint64_t until_ns);
/* The same up to now, which it returns: an event of that time may follow. */
uint64_t streams_catch_up(struct stream_list *streams);

/* Records are decoded where they lie, unless they wrap around. It must not move while in a list. */
struct perf_ring {
	struct stream stream;
	/* Readable past its watermark; other events of its CPU may send their output here. */
	int fd;
	uint32_t cpu;
	struct perf_decoder *decoder;
	const struct raw_sink *sink;
	/* Sees each record first, and says whether it has dealt with it; or NULL. */
	bool (*intercept)(struct perf_ring *ring, struct cursor record);
	struct perf_event_mmap_page *page;
	const uint8_t *data;
	size_t size;
	size_t head, tail, released; /* they wrap with the kernel's word */
	size_t previewed; /* perf_ring_preview_maps() has come this far */
	struct cursor record; /* the one at `tail` */
	struct buffer joined;
};

/*
 * Maps `size` bytes, a power of two of at least a page. Takes `fd`, even when it fails: with EPERM
 * or ENOMEM in `errnum`, a smaller ring may do. The decoder and the sink must outlive the ring.
 */
struct error *perf_ring_init(struct perf_ring *ring, int fd, uint32_t cpu, size_t size,
			     struct perf_decoder *decoder, const struct raw_sink *sink);
/* Gives a RAW_MAP_SOON for each mapping that has come since the last call, and waits its turn. */
void perf_ring_preview_maps(struct perf_ring *ring, const struct raw_sink *sink);
/* Accepts a zeroed ring. */
void perf_ring_deinit(struct perf_ring *ring);

#endif
