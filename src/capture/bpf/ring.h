/* Reads a BPF ring buffer in place, as a stream that can be merged with perf's rings. */
#ifndef CAPTURE_BPF_RING_H
#define CAPTURE_BPF_RING_H

#include "capture/bpf/translate.h"
#include "capture/perf/ring.h"

struct record_ring {
	struct stream stream;
	struct translator *translator;
	size_t size, page_size;
	unsigned long *consumed;
	const unsigned long *produced; /* the data follows its page, twice, so no record wraps */
	struct cursor record; /* the one that was last peeked at */
};

/* The descriptor stays the caller's. The translator must outlive the ring. */
struct error *record_ring_init(struct record_ring *ring, int fd, size_t size,
			       struct translator *translator);
/* Accepts a zeroed ring. */
void record_ring_deinit(struct record_ring *ring);

#endif
