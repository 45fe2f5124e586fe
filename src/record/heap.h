/*
 * Keeps the sampled blocks that are live, and writes each as one sample when its life ends. See
 * SAMPLE_HEAP in profile/model.h.
 */
#ifndef RECORD_HEAP_H
#define RECORD_HEAP_H

#include "base/map.h"
#include "capture/raw.h"

struct recorder;

DEFINE_MAP(heap_processes, uint32_t, struct heap_process *);

/* A zeroed one is empty. */
struct heaps {
	struct heap_processes processes; /* by pid */
	/* A block from before this time may have been freed without our knowing. */
	uint64_t doubtful_before_ns;
	bool has_told_of_own_heap;
};

void heaps_deinit(struct heaps *heaps);

void heaps_handle(struct recorder *recorder, const struct raw_event *event, uint64_t time_ns);
/* Before a rotation. Only a launched program has blocks, and its recording is never rotated. */
void heaps_close_file(struct recorder *recorder);

#endif
