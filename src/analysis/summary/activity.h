/* What a running thread was about, in plain terms, as told by the names on its stack. */
#ifndef ANALYSIS_SUMMARY_ACTIVITY_H
#define ANALYSIS_SUMMARY_ACTIVITY_H

#include "analysis/query/functions.h"

enum phase {
	PHASE_LOADING, /* exec, the dynamic loader and constructors */
	PHASE_MAIN, /* under main, or in another thread */
	PHASE_EXIT,
	PHASE_UNSEEN, /* time without a stack */
	PHASE_COUNT
};

/* Why the kernel was at work. */
enum kernel_cause {
	CAUSE_NONE, /* it was not */
	CAUSE_OTHER,
	CAUSE_SOME_CALL, /* a system call that left no name on the stack */
	CAUSE_CALL,
	CAUSE_PAGE_FAULT,
	CAUSE_EXEC,
	CAUSE_FORK,
	CAUSE_EXIT,
	CAUSE_SIGNAL,
	CAUSE_THREAD, /* one of the kernel's own */
	CAUSE_SCHEDULING,
	CAUSE_INTERRUPT,
};

struct activity {
	uint32_t call; /* the function that names a system call, else the one that made it */
	uint8_t phase; /* enum phase */
	uint8_t cause; /* enum kernel_cause */
};

/* One for each stack of the profile. The caller frees them. */
struct activity *activities_create(const struct function_table *functions);

/* "page faults", "system call read". The caller frees it. */
char *activity_cause_text(const struct function_table *functions, struct activity activity);

#endif
