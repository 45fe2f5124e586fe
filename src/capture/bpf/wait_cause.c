#include "capture/bpf/wait_cause.h"

#include "base/memory.h"
#include "capture/cause.h"

struct system_call saved_call(const uint64_t *saved)
{
#if SAVED_REGS_X86
	static const uint8_t native[] = { SAVED_DI,  SAVED_SI, SAVED_DX,
					  SAVED_R10, SAVED_R8, SAVED_R9 };
	static const uint8_t compat[] = {
		SAVED_BX, SAVED_CX, SAVED_DX, SAVED_SI, SAVED_DI, SAVED_BP
	};
	const uint8_t *places = saved_is_compat(saved) ? compat : native;
#else
	static const uint8_t places[] = { SAVED_FIRST_ARGUMENT, 1, 2, 3, 4, 5 };
#endif
	struct system_call call = { saved_arch(saved),
				    MAX(saved_syscall(saved), SYSTEM_CALL_NONE) };
	for (size_t i = 0; i < ARRAY_SIZE(call.arguments); i++)
		call.arguments[i] =
			saved_is_compat(saved) ? (uint32_t)saved[places[i]] : saved[places[i]];
	return call;
}

struct raw_cause wait_cause(const struct wait_body *wait, const struct system_call *call,
			    enum wait_reason descriptor)
{
	if (!wait->notes.task_state)
		return (struct raw_cause){ REASON_CPU };
	if (wait->notes.task_state & TASK_STOPPED_OR_TRACED)
		return (struct raw_cause){ REASON_STOPPED };
	if (wait->kernel_lock)
		return (struct raw_cause){ REASON_KERNEL_LOCK, wait->kernel_lock,
					   .syscall = call ? system_call_name(call) : NULL };

	struct raw_cause cause = { REASON_OTHER };
	if (call) {
		struct call_facts facts = { descriptor, wait->notes.task_state & TASK_INTERRUPTIBLE,
					    wait->notes.futex };
		cause = cause_from_facts(call, &facts);
	}
	/* sendfile() may wait for the disk, whatever it writes to. */
	if (wait->in_iowait && cause.reason != REASON_PAGE_FAULT && cause.reason != REASON_POLL)
		cause = (struct raw_cause){ REASON_DISK, .syscall = cause.syscall };
	/* The holds tell of a lock's owners, each with its times. */
	if (cause.reason != REASON_JOIN)
		cause.owner_tid = cause.owner_address = 0;
	return cause;
}

/* Over loopback, a packet is received in a soft interrupt that its sender's system call runs. */
static bool is_local_delivery(const struct wait_notes *notes, enum wait_reason reason)
{
	if (reason != REASON_SOCKET && reason != REASON_POLL)
		return false;
	enum call_kind kind =
		system_call_kind(&(struct system_call){ ARCH_HOST, notes->waker_syscall });
	return call_kind_writes(kind) || kind == CALL_SOCKET || kind == CALL_RECEIVE;
}

void wait_name_waker(const struct wait_notes *notes, struct raw_wait *out)
{
	if (!notes->task_state || !notes->waker_is_known)
		return;
	out->woken_by_interrupt =
		notes->woken_by_interrupt && !is_local_delivery(notes, out->cause.reason);
	out->waker_tid = out->woken_by_interrupt ? 0 : notes->waker_tid;
	out->woken_from_outside = !out->woken_by_interrupt && !notes->waker_tid;
}
