/* Turns a thread's changes of region into RAW_CALLs. */
#ifndef CAPTURE_REGION_TIMING_H
#define CAPTURE_REGION_TIMING_H

#include "capture/raw.h"
#include "capture/region/watch.h"

/* Zero it, and set the first two, which must outlive it. */
struct region_timer {
	const struct region_watch *watch;
	const struct raw_sink *sink;
	VECTOR(char *) paths; /* by row, once needed */
	bool has_lost;
};

void region_timer_deinit(struct region_timer *timer);

struct open_region {
	uint64_t start_ns; /* 0 if its beginning was not seen */
	uint32_t row;
};

/* One thread's, outermost first. A zeroed one is empty, and vector_deinit() frees it. */
struct open_regions {
	VECTOR_FIELDS(struct open_region);
	bool is_stale; /* the next change only says where the thread is */
};

/* From `time_ns` on, the thread is in `row`, which may be REGION_LOST. */
void region_timer_change(struct region_timer *timer, struct open_regions *open, uint32_t tid,
			 uint32_t row, uint64_t time_ns);
/* The thread's open regions will not be seen to end. */
void region_timer_abandon(struct region_timer *timer, struct open_regions *open, uint32_t tid);

#endif
