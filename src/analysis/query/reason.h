/* What the names on a stack tell about a wait, beyond what its system call did. */
#ifndef ANALYSIS_QUERY_REASON_H
#define ANALYSIS_QUERY_REASON_H

#include "analysis/query/functions.h"

/* Each is an enum wait_reason, REASON_NONE where the names say nothing. */
struct reason_hint {
	uint8_t library; /* the innermost function that is known to wait in one way */
	uint8_t runtime; /* what a language's runtime means by the wait, however it is made */
	uint8_t kernel;
	bool in_language; /* so a runtime has had its say on the recorded reason */
};

/* One for each stack of the profile. The caller frees them. */
struct reason_hint *reason_hints_create(const struct function_table *functions);

/*
 * Gives a blocked sample its final reason. It keeps its holder only if it may be for a lock of
 * which its futex word is a part, or is a join.
 */
void reason_refine(struct sample *wait, struct reason_hint hint);

#endif
