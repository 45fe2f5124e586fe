#include "base/vocabulary.h"

#include "base/memory.h"

#define NAME_IN(names, number) ((size_t)(number) < ARRAY_SIZE(names) ? (names)[number] : "unknown")

const char *thread_state_name(enum thread_state state)
{
	static const char *const names[STATE_COUNT] = { "running", "runnable", "blocked" };
	return NAME_IN(names, state);
}

const char *wait_reason_name(enum wait_reason reason)
{
	static const char *const names[REASON_COUNT] = {
		[REASON_NONE] = "running",
		[REASON_CPU] = "waiting for a CPU",
		[REASON_OTHER] = "other",
		[REASON_MUTEX] = "mutex",
		[REASON_RWLOCK] = "rwlock",
		[REASON_CONDVAR] = "condition variable",
		[REASON_FUTEX] = "futex",
		[REASON_SLEEP] = "sleep",
		[REASON_PIPE] = "pipe",
		[REASON_SOCKET] = "socket",
		[REASON_POLL] = "poll",
		[REASON_DISK] = "disk",
		[REASON_PAGE_FAULT] = "page fault",
		[REASON_CHILD] = "child",
		[REASON_JOIN] = "thread join",
		[REASON_TERMINAL] = "terminal",
		[REASON_SIGNAL] = "signal",
		[REASON_STOPPED] = "stopped",
		[REASON_KERNEL_LOCK] = "kernel lock",
		[REASON_SEMAPHORE] = "semaphore",
		[REASON_BARRIER] = "barrier",
		[REASON_LATCH] = "latch",
		[REASON_PARKED] = "parked",
		[REASON_FILE_LOCK] = "file lock",
		[REASON_THROTTLED] = "throttled",
		[REASON_CHANNEL_SEND] = "channel send",
		[REASON_CHANNEL_RECEIVE] = "channel receive",
		[REASON_CHANNEL_SELECT] = "select",
	};
	return NAME_IN(names, reason);
}

const char *stack_end_text(enum stack_end end)
{
	static const char *const texts[STACK_END_COUNT] = {
		[STACK_NOT_WALKED] = "it was not walked",
		[STACK_WHOLE] = "it is whole",
		[STACK_OUT_OF_BYTES] = "the copy of the stack ended",
		[STACK_NO_TABLE] = "the code has no unwind table",
		[STACK_NO_MAPPING] = "a return address lies in no known code",
		[STACK_NO_BINARY] = "the binary could not be read",
		[STACK_NO_REGISTER] = "a needed register was not captured",
		[STACK_BAD_RULE] = "an unwind table is wrong or damaged",
		[STACK_TOO_DEEP] = "it has too many frames",
		[STACK_NO_USER_STATE] = "the kernel gave no user registers",
		[STACK_BROKEN_CHAIN] = "the frame-pointer chain broke",
	};
	return NAME_IN(texts, end);
}
