/* What the names on a stack tell about a wait, beyond what its system call did. */
#ifndef ANALYSIS_REASON_H
#define ANALYSIS_REASON_H

#include "analysis/functions.h"

/* The two are an enum wait_reason, REASON_NONE where the names say nothing. */
struct reason_hint {
	uint8_t user; /* the kind of futex */
	uint8_t kernel;
	bool in_runtime_lock; /* which waits on a condition variable, but is a mutex */
};

/* One for each stack of the profile. The caller frees them. */
struct reason_hint *reason_hints_create(const struct function_table *functions);

/* Why a blocked thread waited. */
static inline enum wait_reason reason_refine(enum wait_reason recorded, struct reason_hint hint)
{
	enum wait_reason reason = recorded == REASON_NONE ? REASON_OTHER : recorded;
	if (reason == REASON_OTHER && hint.kernel)
		reason = hint.kernel;
	if ((reason == REASON_OTHER || reason == REASON_FUTEX) && hint.user)
		reason = hint.user;
	return reason == REASON_CONDVAR && hint.in_runtime_lock ? REASON_MUTEX : reason;
}

#endif
