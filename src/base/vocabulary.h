/*
 * The words that capture, unwinding and the profile have in common. Recordings store these
 * numbers: add at the end, and never renumber.
 */
#ifndef BASE_VOCABULARY_H
#define BASE_VOCABULARY_H

enum thread_state {
	STATE_RUNNING,
	STATE_RUNNABLE, /* waiting for a CPU */
	STATE_BLOCKED,
	STATE_COUNT
};

/* Why a thread was off the CPU. */
enum wait_reason {
	REASON_NONE, /* it was running */
	REASON_CPU, /* it was runnable */
	REASON_OTHER,
	REASON_MUTEX,
	REASON_RWLOCK,
	REASON_CONDVAR,
	REASON_FUTEX, /* of a kind that is not known */
	REASON_SLEEP,
	REASON_PIPE,
	REASON_SOCKET,
	REASON_POLL,
	REASON_DISK,
	REASON_PAGE_FAULT,
	REASON_CHILD, /* a process to exit */
	REASON_JOIN, /* a thread to exit */
	REASON_TERMINAL,
	REASON_SIGNAL,
	REASON_STOPPED,
	REASON_KERNEL_LOCK,
	REASON_SEMAPHORE,
	REASON_BARRIER,
	REASON_LATCH,
	REASON_PARKED, /* by a language's runtime, until there is work for it */
	REASON_FILE_LOCK,
	REASON_THROTTLED, /* it was runnable, and its cgroup had used up its quota */
	REASON_CHANNEL_SEND, /* these three are of goroutines */
	REASON_CHANNEL_RECEIVE,
	REASON_CHANNEL_SELECT,
	REASON_COUNT
};

/* Why the walk up a stack ended. */
enum stack_end {
	STACK_NOT_WALKED, /* no stack was asked for, or the time has none */
	STACK_WHOLE, /* it reached the thread's first frame */
	STACK_OUT_OF_BYTES, /* the copy of the stack ended */
	STACK_NO_TABLE, /* neither an unwind table nor a frame pointer covers the code */
	STACK_NO_MAPPING, /* a return address lies in no known code */
	STACK_NO_BINARY, /* the code's file could not be read */
	STACK_NO_REGISTER, /* a rule needs a register that was not captured */
	STACK_BAD_RULE, /* the table is damaged, or leads nowhere */
	STACK_TOO_DEEP,
	STACK_NO_USER_STATE, /* the kernel gave no user registers */
	STACK_BROKEN_CHAIN, /* a frame-pointer chain stopped short of the first frame */
	STACK_END_COUNT
};

/* What was timed. */
enum timed_kind {
	TIMED_FUNCTION,
	TIMED_REGION,
	TIMED_STRETCH, /* a thread's work between two waits for more; found from waits, not stored
			*/
};

/* Each is "unknown" for a number from a later release. */
const char *thread_state_name(enum thread_state state);
const char *wait_reason_name(enum wait_reason reason);
/* Completes "the stack ended early because ...". */
const char *stack_end_text(enum stack_end end);

/* The one rule for what is contention. Only these have a holder. */
static inline _Bool wait_reason_is_lock(enum wait_reason reason)
{
	return reason == REASON_MUTEX || reason == REASON_RWLOCK || reason == REASON_KERNEL_LOCK;
}

/* Whether such a wait may be for another process, which its `holder` then names. */
static inline _Bool wait_reason_has_peer(enum wait_reason reason)
{
	return reason == REASON_PIPE || reason == REASON_SOCKET || reason == REASON_FILE_LOCK;
}

/* Whether such a wait is on something that has a name, even where that was not seen. */
static inline _Bool wait_reason_has_resource(enum wait_reason reason)
{
	return reason != REASON_SLEEP && reason != REASON_SIGNAL && reason != REASON_STOPPED &&
	       reason != REASON_CHILD && reason != REASON_JOIN;
}

static inline _Bool stack_end_is_truncated(enum stack_end end)
{
	return end > STACK_WHOLE;
}

#endif
