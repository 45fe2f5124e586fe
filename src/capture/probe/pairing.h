/*
 * Joins a function's entries to its exits. Both have the same stack pointer and return address,
 * whatever happened in between. Go moves its stacks, so there the goroutine stands for the first.
 */
#ifndef CAPTURE_PROBE_PAIRING_H
#define CAPTURE_PROBE_PAIRING_H

#include "base/map.h"
#include "capture/probe/hit.h"
#include "capture/raw.h"

/* What it means when a function is entered in a frame where a call of it is open. */
enum reentry {
	REENTRY_REPLACES, /* that call was left by an exception or longjmp() */
	REENTRY_LOOPS, /* it is the same call: a loop begins at the first instruction */
	REENTRY_NESTS, /* a chain of tail calls has led back to it */
};

struct open_call {
	uint64_t start_ns, stack_pointer;
	uint32_t tid;
	uint64_t inner_exit; /* the stack pointer of a deeper call that has just returned, or 0 */
};

struct frame_id {
	uint64_t stack, return_address, pid;
};

DEFINE_VECTOR(open_calls, struct open_call);
DEFINE_MAP(open_call_map, struct frame_id, struct open_calls);

/* Of one function. Zero it, and set the first three. Hits must come in time order. */
struct pairing {
	const struct raw_sink *sink;
	struct raw_call like; /* all but the outcome and the duration of what it delivers */
	enum reentry reentry;
	struct open_call_map frames;
	size_t open_count;
	bool has_missed; /* a call was delivered as untimed */
};

void pairing_enter(struct pairing *pairing, const struct probe_hit *hit);
/* A call that began before `watched_from_ns` may have returned unseen, and so gets no time. */
void pairing_exit(struct pairing *pairing, const struct probe_hit *hit, uint64_t watched_from_ns);
/* Delivers the open calls as untimed, and forgets them. */
void pairing_abandon(struct pairing *pairing);
void pairing_deinit(struct pairing *pairing);

#endif
