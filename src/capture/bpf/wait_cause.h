/* Why a thread waited and who woke it, from what the kernel noted at the time. */
#ifndef CAPTURE_BPF_WAIT_CAUSE_H
#define CAPTURE_BPF_WAIT_CAUSE_H

#include "capture/bpf/protocol.h"
#include "capture/cause.h"

struct system_call saved_call(const uint64_t *saved);

/* `call` is NULL for a thread without registers. `descriptor` is as in struct call_facts. */
struct raw_cause wait_cause(const struct wait_body *wait, const struct system_call *call,
			    enum wait_reason descriptor);

/* Sets the waker of `out`, whose cause is known. */
void wait_name_waker(const struct wait_notes *notes, struct raw_wait *out);

/* What a process with these registers runs. */
static inline enum arch saved_arch(const uint64_t *saved)
{
	return saved_is_compat(saved) ? arch_info(ARCH_HOST)->compat : ARCH_HOST;
}

#endif
