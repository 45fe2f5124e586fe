/* Records from several rings, in time order, for the parts of `stat` that need more than totals. */
#ifndef RUN_STAT_FEED_H
#define RUN_STAT_FEED_H

#include "capture/perf/ring.h"
#include "event/event.h"

/* It must not move once it is initialized. */
struct feed {
	/* Gets samples and reads, each from just past its header. */
	void (*take)(void *context, uint32_t cpu, struct cursor body);
	struct raw_sink sink; /* gets the others, with the same context */

	int fd; /* readable when a ring is filling up */
	struct perf_decoder decoder;
	struct stream_list rings;
};

/* Set the first fields beforehand. */
struct error *feed_init(struct feed *feed);
/* Also accepts a zeroed one. */
void feed_deinit(struct feed *feed);

/* What every event that writes to a feed needs. Its samples start with the thread and the time. */
void feed_prepare(struct perf_event_attr *attr);

/* Maps a ring of up to `size` bytes on an event of one CPU, which stays the caller's. */
struct error *feed_map(struct feed *feed, int fd, uint32_t cpu, size_t size);
/*
 * Makes a ring that tells of the forks, names and exits at `place`, which is on one CPU. Gives its
 * descriptor, borrowed, for PERF_EVENT_IOC_SET_OUTPUT.
 */
struct error *feed_add_task_ring(struct feed *feed, struct event_place place, bool inherit,
				 size_t size, int *fd);

void feed_drain(struct feed *feed);

#endif
