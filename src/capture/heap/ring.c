#include "capture/heap/ring.h"

#include "base/clock.h"
#include "capture/procfs.h"

/* An empty ring goes back to its start once it has come this far. */
#define REWIND_BYTES (512U << 10)
#define SET_ASIDE_MAX (4U << 20)
/* A writer that lives, and takes this long, has been ended by an exec or has jumped away. */
#define WRITER_PATIENCE_NS (2 * NS_PER_S)
/* Until then it has most likely only been preempted, and is not worth a look at /proc. */
#define WRITER_GRACE_NS NS_PER_MS

void heap_ring_deinit(struct heap_ring *ring)
{
	vector_deinit(&ring->set_aside);
}

static void release(struct heap_ring *ring, uint32_t length)
{
	memset(&ring->area->ring[ring->tail], 0, length);
	ring->stalled_ns = 0;
	uint32_t tail = (ring->tail + length) % HEAP_RING_SIZE;
	uint64_t seen = __atomic_load_n(&ring->area->positions, __ATOMIC_RELAXED), wanted;
	do {
		bool rewinds = heap_ring_head(seen) == tail && tail >= REWIND_BYTES;
		wanted = rewinds ? 0 : (uint64_t)tail << 32 | heap_ring_head(seen);
	} while (!__atomic_compare_exchange_n(&ring->area->positions, &seen, wanted, true,
					      __ATOMIC_ACQ_REL, __ATOMIC_RELAXED));
	ring->tail = heap_ring_tail(wanted);
}

static bool is_stopped(const struct procfs_stat *stat)
{
	return stat->state == 'T' || stat->state == 't';
}

/* A debugger can stop one thread and let the others run. */
static bool has_stopped_thread(uint32_t pid)
{
	AUTO(vector_deinit) struct id_list tids = { 0 };
	procfs_list_threads(pid, &tids);
	struct procfs_stat stat;
	vector_for_each(tid, &tids)
		if (procfs_read_stat(pid, *tid, &stat) && is_stopped(&stat))
			return true;
	return false;
}

/* Whether to drop the unfinished record. That is damage unless its writer is known to be dead. */
static bool gives_up_on_writer(struct heap_ring *ring)
{
	uint64_t now_ns = clock_now_ns();
	ring->stalled_ns = ring->stalled_ns ?: now_ns;
	uint32_t pid = ring->head.pid;
	struct procfs_stat stat;
	if (now_ns - ring->stalled_ns < WRITER_GRACE_NS)
		return false;
	if (pid && (!procfs_read_stat(pid, pid, &stat) ||
		    (procfs_stat_is_dead(&stat) && stat.thread_count <= 1)))
		return true;
	/* One that was stopped will go on writing, into whatever is there by then. */
	bool is_overdue = now_ns - ring->stalled_ns > WRITER_PATIENCE_NS;
	if (pid && (is_stopped(&stat) || (is_overdue && has_stopped_thread(pid)))) {
		ring->stalled_ns = now_ns;
		return false;
	}
	ring->damaged += is_overdue;
	return is_overdue;
}

/* A writer died before it gave a length. What it reserved is still zero, unlike the next record. */
static uint32_t blank_length(const struct heap_ring *ring, uint32_t available)
{
	uint32_t length = HEAP_RECORD_ALIGN;
	while (length < available &&
	       !((const struct heap_record *)&ring->area->ring[ring->tail + length])->length)
		length += HEAP_RECORD_ALIGN;
	return length;
}

static enum heap_ring_state peek_shared(struct heap_ring *ring, bool is_last)
{
	uint32_t head = heap_ring_head(__atomic_load_n(&ring->area->positions, __ATOMIC_ACQUIRE));
	head &= -HEAP_RECORD_ALIGN;
	for (uint32_t left = (head - ring->tail) % HEAP_RING_SIZE; left;) {
		uint32_t available = MIN(left, HEAP_RING_SIZE - ring->tail);
		const struct heap_record *record = (const void *)&ring->area->ring[ring->tail];
		uint32_t kind = __atomic_load_n(&record->kind, __ATOMIC_ACQUIRE);
		ring->head = *record;
		ring->head.kind = kind;
		ring->bytes = (const uint8_t *)record;
		uint32_t length = ring->head.length;
		bool fits = length && length <= available && length % HEAP_RECORD_ALIGN == 0;
		if (kind == HEAP_UNFINISHED && !is_last && !gives_up_on_writer(ring))
			return HEAP_RING_STALLED;
		if (fits && kind > HEAP_PADDING)
			return HEAP_RING_READY;
		if (!fits && (length || kind != HEAP_UNFINISHED)) {
			ring->damaged++;
			length = available;
		}
		length = length ?: blank_length(ring, available);
		release(ring, length);
		left -= length;
	}
	return HEAP_RING_EMPTY;
}

enum heap_ring_state heap_ring_peek(struct heap_ring *ring, bool is_last)
{
	if (!ring->set_aside.count)
		return peek_shared(ring, is_last);
	ring->bytes = ring->set_aside.items + ring->aside_offset;
	memcpy(&ring->head, ring->bytes, sizeof(ring->head));
	return HEAP_RING_READY;
}

void heap_ring_pop(struct heap_ring *ring)
{
	if (!ring->set_aside.count)
		release(ring, ring->head.length);
	else if ((ring->aside_offset += ring->head.length) == ring->set_aside.count)
		ring->set_aside.count = ring->aside_offset = 0;
}

void heap_ring_rewind(struct heap_ring *ring)
{
	while (ring->tail >= REWIND_BYTES && ring->set_aside.count < SET_ASIDE_MAX &&
	       peek_shared(ring, false) == HEAP_RING_READY) {
		buffer_append(&ring->set_aside, &ring->head, sizeof(ring->head));
		buffer_append(&ring->set_aside, ring->bytes + sizeof(ring->head),
			      ring->head.length - sizeof(ring->head));
		release(ring, ring->head.length);
	}
}
