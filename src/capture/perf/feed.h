/*
 * A feed: some events, opened on any number of tasks, and the ring for each CPU that they all write
 * to. The rings outlast the tasks, so that watching one more costs no memory and no mapping.
 */
#ifndef CAPTURE_PERF_FEED_H
#define CAPTURE_PERF_FEED_H

#include "capture/capture.h"
#include "capture/perf/dither.h"
#include "capture/perf/ring.h"
#include "event/event.h"

struct feed_event {
	int fd;
	uint32_t cpu;
	bool is_standby;
};

/* Zero it, and fill in the first three fields. It must not move once it is mapped. */
struct perf_feed {
	struct event_list events;
	struct id_list cpus;
	const char *tracepoint_filter; /* borrowed, or NULL */

	const struct event *standby; /* the last of `events`, or NULL */
	struct perf_decoder decoder; /* has a layout for each of `events`, once mapped */
	VECTOR(struct perf_ring) rings;
	VECTOR(struct feed_event) opened;
	struct dither dither; /* by the ids that samples carry */
	uint64_t lost; /* as the events that are closed counted it */
};

void perf_feed_deinit(struct perf_feed *feed);

enum { FEED_TASKS = 1, FEED_SWITCHES = 2 };
#define FEED_SIDE_BAND_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

/* Adds an event that gives RAW_MAP, RAW_NAME, RAW_FORK and RAW_EXIT, or RAW_SWITCH, or both. */
void perf_feed_add_side_band(struct perf_feed *feed, unsigned int records);

/* Adds, last, a copy of the feed's one clock that has this frequency and is opened disabled. */
void perf_feed_add_standby(struct perf_feed *feed, uint64_t frequency);
/* Has the standby take the place of the other events, in every task; or the reverse. */
void perf_feed_use_standby(struct perf_feed *feed, bool use);

/*
 * Maps rings of `size` bytes, which wake a poll each `wake_bytes`; 1 is for every record. With
 * EPERM or ENOMEM in `errnum`, it may be called again for smaller ones.
 */
struct error *perf_feed_map(struct perf_feed *feed, size_t size, uint32_t wake_bytes,
			    const struct raw_sink *sink);
void perf_feed_unmap(struct perf_feed *feed);

/*
 * Adds its rings to a merge, and to an epoll set unless that is -1. Poll the set's own descriptor,
 * and merge after each wake: it needs no epoll_wait().
 */
struct error *perf_feed_join(struct perf_feed *feed, struct stream_list *streams, int epoll_fd);

/* Has an event of the caller's write to this CPU's ring, in the layout of the feed's own. */
struct error *perf_feed_share_ring(const struct perf_feed *feed, uint32_t cpu, int fd);

enum perf_heirs { HEIRS_NONE, HEIRS_THREADS, HEIRS_ALL };

struct perf_scope {
	pid_t pid; /* a thread; or -1 for all; or with `cgroup`, a descriptor of its folder */
	bool cgroup;
	bool from_exec;
	enum perf_heirs heirs; /* before Linux 5.13, HEIRS_THREADS gives them all */
};

/* Starts the events in a scope. An error keeps its errno: ESRCH if the thread is gone. */
struct error *perf_feed_open(struct perf_feed *feed, struct perf_scope scope);
/* For a feed whose one scope is whole CPUs: starts its events again on one that has come online. */
struct error *perf_feed_renew(struct perf_feed *feed, struct perf_scope scope, uint32_t cpu);
/* Ends the events in every scope. */
void perf_feed_close(struct perf_feed *feed);

/*
 * The kernel tells of a loss with the next record that fits. After the last close and merge, this
 * is how many records were lost with none to follow them.
 */
uint64_t perf_feed_untold_losses(const struct perf_feed *feed);

#endif
