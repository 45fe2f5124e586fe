/*
 * The kernel wakes the reader for each record of a task, so that a short process's files can be
 * opened while it lives. Each wake costs the target an interrupt, and a program that makes threads
 * or processes all the time would pay for tens of thousands a second. While such records come fast
 * and bring nothing new, the reader does not listen, and comes by on a short timer instead.
 */
#ifndef CAPTURE_PERF_PACING_H
#define CAPTURE_PERF_PACING_H

#include "base/map.h"
#include "capture/raw.h"

/* Less than it takes a process to get from its exec to its exit. */
#define PACING_REST_NS UINT64_C(250000)

/* Zero it, and set the first field. */
struct pacing {
	bool reads_processes; /* each new process is news, as its command line is read from /proc */
	bool rests;
	uint64_t busy_until_ns; /* each record moves it on by one rest */
	struct index_map files; /* hashes of those that have been mapped */
};

void pacing_deinit(struct pacing *pacing);

/* For each event from the rings. */
void pacing_observe(struct pacing *pacing, const struct raw_event *event);
/* Sets `rests` for the next poll, and returns it. */
bool pacing_decide(struct pacing *pacing, uint64_t now_ns);

/* As capture_poll(), but in a rest it ignores `fd` and returns within PACING_REST_NS. */
bool pacing_poll(const struct pacing *pacing, int fd, int wake_fd, uint64_t deadline_ns);

#endif
