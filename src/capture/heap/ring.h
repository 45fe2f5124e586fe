/* The reading side of the heap's ring. Whatever a program has written there, it stays in bounds. */
#ifndef CAPTURE_HEAP_RING_H
#define CAPTURE_HEAP_RING_H

#include "base/buffer.h"
#include "capture/heap/area.h"

/* Set `area`, and zero the rest. */
struct heap_ring {
	struct heap_area *area;
	uint32_t tail;
	uint64_t stalled_ns; /* since when the record at `tail` has been unfinished, or 0 */
	uint32_t damaged; /* records that made no sense or never came; any may have been a free */
	struct buffer set_aside; /* records that come before those in the ring */
	size_t aside_offset;
	/* The record that is ready: a copy of its head, which has been checked, and where it is. */
	struct heap_record head;
	const uint8_t *bytes;
};

void heap_ring_deinit(struct heap_ring *ring);

enum heap_ring_state { HEAP_RING_EMPTY, HEAP_RING_READY, HEAP_RING_STALLED };

/* With `is_last`, it waits for no writer. */
enum heap_ring_state heap_ring_peek(struct heap_ring *ring, bool is_last);
/* Gives the record that is ready back to the writers. */
void heap_ring_pop(struct heap_ring *ring);
/*
 * A busy ring is never empty, as its newest records are not due yet. Once it is far from its start,
 * this moves them into our own memory, so that it can go back.
 */
void heap_ring_rewind(struct heap_ring *ring);

#endif
