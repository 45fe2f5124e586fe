/* What the three kinds of call have in common. */
#ifndef ANALYSIS_CALLS_TIMED_CALL_H
#define ANALYSIS_CALLS_TIMED_CALL_H

#include "analysis/query/query.h"

/* A function, a region, or a loop that waits for work. Its text is the profile's. */
struct call_set {
	const char *name; /* for a loop, that of its first thread */
	const char *waits_in; /* a loop's function that waits for work; else NULL */
	enum timed_kind kind;
	bool in_goroutines; /* its thread may run other goroutines during a call */
	uint64_t probe_cost_ns; /* what timing a call cost the program */
	uint64_t probe_bias_ns; /* the part of that which was taken out of each duration */
	uint64_t resolution_ns; /* a power of two, below which durations are noise; or 0 */
	const char *caveat; /* why some calls are missing, or NULL */
};

DEFINE_VECTOR(call_sets, struct call_set);

struct timed_call {
	uint64_t start_ns, duration_ns;
	double count; /* short calls are sampled: it stands for this many */
	uint32_t set, thread;
	bool is_untimed; /* it was not seen to return, and has no duration */
	uint64_t state_ns[STATE_COUNT]; /* by its samples, after timed_calls_add_states() */
};

DEFINE_VECTOR(timed_calls, struct timed_call);

typedef void call_visitor(void *context, const struct timed_call *call);

static inline uint64_t timed_call_end_ns(const struct timed_call *call)
{
	uint64_t end_ns = call->start_ns + call->duration_ns;
	return end_ns < call->start_ns ? UINT64_MAX : end_ns;
}

#endif
