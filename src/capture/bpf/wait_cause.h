/* Why a thread waited and who woke it, from what the kernel noted at the time. */
#ifndef CAPTURE_BPF_WAIT_CAUSE_H
#define CAPTURE_BPF_WAIT_CAUSE_H

#include "capture/bpf/protocol.h"
#include "capture/raw.h"

/* `saved` are the thread's registers, or NULL if it has none. */
struct raw_cause wait_cause(const struct wait_body *wait, const uint64_t *saved);

/* Sets the waker of `out`, whose cause is known. */
void wait_name_waker(const struct wait_notes *notes, struct raw_wait *out);

/* What a process with these registers runs. */
static inline enum arch saved_arch(const uint64_t *saved)
{
	return saved_is_compat(saved) ? arch_info(ARCH_HOST)->compat : ARCH_HOST;
}

#endif
