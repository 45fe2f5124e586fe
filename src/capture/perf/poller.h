/*
 * Adds to the switch records what they lack: where a blocked thread waits, and how long it was
 * runnable. It looks at random times, so that whether a wait is seen depends on its length alone.
 */
#ifndef CAPTURE_PERF_POLLER_H
#define CAPTURE_PERF_POLLER_H

#include "base/random.h"
#include "capture/inspection.h"
#include "capture/perf/ring.h"
#include "capture/perf/tracker.h"

struct poller {
	struct tracker *tracker;
	struct stream_list *streams; /* merged before each delivery, to keep the order */
	struct inspector inspector;
	struct random random;
	uint64_t next_ns;
	uint64_t next_round_ns; /* a call before then only reads the owners of locks */
	/* Those that were inspected in a wait, which they may have left. They are checked in turn.
	 */
	struct id_list inspected;
	size_t next_inspected;
	uint64_t owner_read_ns; /* when a lock's owner last was */
};

void poller_init(struct poller *poller, struct tracker *tracker, struct stream_list *streams);
void poller_deinit(struct poller *poller);

/* One round, of bounded cost. To be called at `next_ns`, right after a merge. */
void poller_poll(struct poller *poller);

/*
 * Looks at every thread that has long been blocked unseen, and reads all totals that have changed.
 */
void poller_sweep(struct poller *poller);

#endif
