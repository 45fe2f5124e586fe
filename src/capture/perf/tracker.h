/*
 * Stands between the rings and the sink. It follows which threads there are and which of them are
 * blocked, drops what belongs to no watched thread, and adds what only /proc can tell.
 */
#ifndef CAPTURE_PERF_TRACKER_H
#define CAPTURE_PERF_TRACKER_H

#include "capture/capture.h"
#include "capture/perf/decode.h"

struct tracked {
	uint32_t pid;
	enum arch arch; /* ARCH_UNKNOWN until it is needed */
	uint64_t switched_ns; /* its last switch, or 0 */
	uint64_t turns; /* on a CPU, since it was first watched */
	uint64_t unread_wait_ns; /* blocked since its totals were last read */
	struct raw_totals base; /* its totals when it was first watched */
	uint64_t owner_address; /* of the lock that it was last inspected at, or 0 */
	bool off_cpu, blocked;
	bool ran; /* since its totals were last read */
	bool inspected; /* in this wait */
	bool in_uninspected, in_woken, in_inspected;
	bool hidden; /* looking at it is denied, or pointless */
	bool named; /* it is, or belongs to, what the options name */
	bool alone; /* named by itself, without the threads that it starts */
	bool before_exec;
};

DEFINE_MAP(tracked_map, uint32_t, struct tracked);

struct pending_command {
	uint32_t pid;
	uint64_t exec_ns;
};

struct sampler_key {
	uint32_t tid, cpu, event;
};

DEFINE_MAP(sampler_map, struct sampler_key, uint64_t);

struct tracker {
	const struct capture_options *options;
	const struct raw_sink *sink;
	const struct perf_decoder *sample_decoder;
	struct tracked_map threads;
	size_t named_count;
	uint32_t own_pid;

	/* For the poller. A listed thread may have moved on, or gone. */
	struct id_list uninspected, woken;
	uint64_t last_block_ns;

	VECTOR(struct pending_command) commands;
	bool records_lost;
	/*
	 * A thread that was born during an attach may have inherited events and been given its own.
	 */
	bool overlaps;
	struct sampler_map samplers;
	struct index_map last_exit; /* by CPU, where all tasks are watched */
};

void tracker_init(struct tracker *tracker, const struct capture_options *options,
		  const struct raw_sink *sink, const struct perf_decoder *sample_decoder);
void tracker_deinit(struct tracker *tracker);

/* Takes what the rings give. It may move any `struct tracked`. */
void tracker_deliver(struct tracker *tracker, const struct raw_event *event);

static inline struct tracked *tracker_find(const struct tracker *tracker, uint32_t tid)
{
	return tracked_map_find(&tracker->threads, tid);
}

/* Copies the ids, for a loop that delivers events as it goes. */
void tracker_list(const struct tracker *tracker, struct id_list *tids);

/* A child whose events count from its exec on. */
void tracker_expect(struct tracker *tracker, uint32_t pid);
/* Delivers RAW_EXISTING, and begins to follow the thread. NULL if it is gone. */
struct tracked *tracker_adopt(struct tracker *tracker, uint32_t pid, uint32_t tid,
			      uint64_t time_ns);
/* The same for every thread, with the command line and the mappings. */
void tracker_adopt_process(struct tracker *tracker, uint32_t pid, uint64_t time_ns);
void tracker_set_named(struct tracker *tracker, struct tracked *thread);
/* Ends a thread whose exit no record told of. */
void tracker_drop(struct tracker *tracker, uint32_t tid, uint64_t time_ns);

/* Delivers what /proc gave for a thread, less its base. */
void tracker_deliver_totals(struct tracker *tracker, uint32_t tid, const struct raw_totals *read,
			    uint64_t time_ns);

/* Delivers the command lines that were not yet there at their exec. Returns when to try again. */
uint64_t tracker_retry_commands(struct tracker *tracker, uint64_t now_ns);

#endif
