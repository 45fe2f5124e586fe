/* What the names on a stack tell about a wait, beyond what its system call did. */
#ifndef ANALYSIS_REASON_H
#define ANALYSIS_REASON_H

#include "analysis/functions.h"

/* Each is an enum wait_reason, REASON_NONE where the names say nothing. */
struct reason_hint {
	uint8_t user; /* the kind of futex */
	uint8_t kernel;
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
	return reason;
}

#endif
