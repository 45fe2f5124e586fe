/* When the holders of locks were where: lock_contention's `holders`, laid out in time. */
#ifndef ANALYSIS_WAITS_HOLD_LOG_H
#define ANALYSIS_WAITS_HOLD_LOG_H

#include "analysis/waits/locks.h"
#include "analysis/waits/thread_spans.h"

struct hold {
	uint32_t lock; /* in the lock list */
	uint32_t thread; /* that the waits name as their holder, or 0 */
	struct lock_stack where; /* its stack is that of one of the lock's `holders` */
	bool is_assumed;
	uint64_t from_ns, to_ns; /* 0 to UINT64_MAX where no sample of the holder tells */
};

struct hold_key {
	uint64_t lock_thread, stack_kind, slice;
};

DEFINE_MAP(hold_map, struct hold_key, uint32_t);

/* Zero it, set `slice_ns`, and give it to a lock list before that is measured. */
struct hold_log {
	VECTOR_FIELDS(struct hold);
	uint64_t slice_ns; /* holds that are alike and begin in the same slice are merged */
	struct hold_map merged;
};

void hold_log_deinit(struct hold_log *log);

/* `span` gives the hold its times, and may be NULL. */
void hold_log_add(struct hold_log *log, struct hold hold, const struct thread_span *span);

#endif
