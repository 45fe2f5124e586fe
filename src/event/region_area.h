/*
 * The memory through which libhotwait tells `stat` and `record` of a program's regions.
 *
 * The watcher makes a sealed file in memory and names it in the environment. Every watched process
 * maps it, so the layout is the same for 32-bit and 64-bit programs, nothing in it is ever locked,
 * and the watcher trusts none of it. A change of layout takes a new magic number.
 */
#ifndef EVENT_REGION_AREA_H
#define EVENT_REGION_AREA_H

#include "event/reading.h"

#define REGION_VARIABLE "HOTWAIT_REGIONS"
#define REGION_MAGIC UINT64_C(0x316e6f6967657268) /* "hregion1" */

#define REGION_ROWS 4096 /* row 0 stands for "in no region" */
#define REGION_NAME_SIZE 112
#define REGION_DEPTH_MAX 32
#define REGION_EVENTS_MAX 16
#define REGION_RING_SIZE (1 << 18)
/* In place of a row: the thread's changes are being dropped. */
#define REGION_LOST UINT32_MAX

#define REGION_ATOMIC __attribute__((aligned(8))) uint64_t

enum region_mode { REGIONS_COUNTED, REGIONS_TRACED };

/* One name under one parent. The table is hashed by both, with linear probing. */
struct region_row {
	REGION_ATOMIC key; /* that hash, never 0; claimed by compare-and-swap */
	uint32_t parent;
	uint32_t order; /* of first use, from 1; set once the rest is written */
	char name[REGION_NAME_SIZE];
};

/* Sums over a row's calls. Times and values are signed, since a cost was subtracted from each. */
struct region_totals {
	REGION_ATOMIC calls;
	uint64_t counted_calls; /* those by threads that had counters */
	uint64_t time_ns;
	struct counter_reading counters[REGION_EVENTS_MAX];
};

/* From `time_ns` on, the thread is in `row`. */
struct region_change {
	REGION_ATOMIC sequence; /* its position in the ring's life, plus 1; set last */
	uint64_t time_ns;
	uint32_t tid, row;
};

struct region_area {
	REGION_ATOMIC magic;
	uint32_t mode;
	uint32_t rows_used;
	uint64_t dropped; /* regions past the limit of rows or depth */
	uint64_t unmatched; /* ends without a begin */
	char events[4064]; /* what to count, as for -e */
	REGION_ATOMIC head; /* advanced by the writers */
	uint64_t apart[7]; /* so that each has a cache line */
	uint64_t tail; /* advanced by the watcher */
	struct region_row rows[REGION_ROWS];
	struct region_totals totals[REGION_ROWS]; /* for REGIONS_COUNTED */
	struct region_change ring[REGION_RING_SIZE]; /* for REGIONS_TRACED */
};

#endif
