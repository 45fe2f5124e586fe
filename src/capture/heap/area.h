/*
 * The memory through which the shim (shim/shim.h) tells the recorder of a program's heap.
 *
 * Every process that has the shim maps it. Nothing in it is ever locked, and the recorder trusts
 * none of it. Both sides come from one build, so the layout has no version.
 */
#ifndef CAPTURE_HEAP_AREA_H
#define CAPTURE_HEAP_AREA_H

#include "base/arch.h"
#include "capture/frames/program.h"

/* The recorder writes the area's path over this text, in its copy of the shim. */
#define HEAP_PATH_MARK "hotwait: the path of the heap's area goes here"

#define HEAP_RING_SIZE (32U << 20)
#define HEAP_RECORD_ALIGN 32U
#define HEAP_PROGRAM_SLOTS 64

enum heap_record_kind {
	HEAP_UNFINISHED, /* its writer is still at it */
	HEAP_PADDING, /* up to the end of the ring */
	HEAP_START, /* struct heap_start_record */
	HEAP_ALLOCATE, /* struct heap_block_record */
	HEAP_MAP, /* the same */
	HEAP_REMAP, /* the same */
	HEAP_FREE, /* struct heap_free_record */
	HEAP_UNMAP, /* the same */
	HEAP_QUIT, /* only the head: the process enters a sandbox */
};

struct heap_record {
	uint32_t kind; /* written last */
	uint32_t length; /* of the whole record: a multiple of HEAP_RECORD_ALIGN */
	uint32_t pid;
	uint32_t tid; /* in the thread's own pid namespace */
	uint64_t time_ns;
};

/* The first record after an exec or a fork. The text of /proc/self/maps may follow. */
struct heap_start_record {
	struct heap_record head;
	uint32_t maps_size;
	uint8_t is_fork;
	uint8_t is_bypassed; /* by another allocator */
};

/* The words of a frame program follow, and then the stack. */
struct heap_block_record {
	struct heap_record head;
	uint64_t id; /* a slot in the shim's table, or the address of a mapping */
	uint64_t size, weight;
	uint64_t old_id, old_size; /* for HEAP_REMAP */
	struct registers registers;
	uint32_t word_count, stack_size;
};

struct heap_free_record {
	struct heap_record head;
	uint64_t id;
	uint64_t size; /* for HEAP_UNMAP */
};

struct heap_program_slot {
	uint32_t pid; /* set last; 0 while the slot changes */
	struct frame_program program;
};

struct heap_area {
	/*
	 * The offset of the first unread byte in the high half, and that of the first free one in
	 * the low. They share a word so that the reader can move an empty ring back to its start,
	 * which keeps most of the ring out of the program's resident memory. Free bytes are zero.
	 */
	uint64_t positions;
	uint64_t apart[7]; /* the rest is seldom written, and so has a cache line of its own */
	uint64_t read_ns; /* all that came before this time has been handled */
	uint32_t reader; /* a robust futex: its FUTEX_TID_MASK bits are 0 once nobody reads */
	uint32_t second; /* advanced by the reader */
	uint32_t stack_limit; /* the most to copy */
	uint32_t wants_maps;
	uint32_t lost_blocks, lost_frees;
	struct heap_program_slot programs[HEAP_PROGRAM_SLOTS];
	uint8_t ring[HEAP_RING_SIZE] __attribute__((aligned(64)));
};

static inline uint32_t heap_ring_tail(uint64_t positions)
{
	return (uint32_t)(positions >> 32) % HEAP_RING_SIZE;
}

static inline uint32_t heap_ring_head(uint64_t positions)
{
	return (uint32_t)positions % HEAP_RING_SIZE;
}

static inline uint32_t heap_ring_used(uint64_t positions)
{
	return (heap_ring_head(positions) - heap_ring_tail(positions)) % HEAP_RING_SIZE;
}

#endif
