/* Which locks were waited for, by whom, and what their holders were doing meanwhile. */
#ifndef ANALYSIS_LOCKS_H
#define ANALYSIS_LOCKS_H

#include "analysis/query.h"

/* Stacks that show the same functions are one, and kernel frames are left off. */
struct lock_stack {
	uint32_t stack; /* the heaviest of them; STACK_NOT_WALKED for a holder that no sample saw */
	uint8_t reason; /* for a holder, what it was doing: REASON_NONE is running */
	bool observed; /* else a preempted holder was only assumed to be there */
	uint64_t ns; /* waited; for a holder, the waiting that it caused; or spent in the kernel */
	uint64_t heaviest_ns;
};

DEFINE_VECTOR(lock_stacks, struct lock_stack);

struct lock_contention {
	char *name; /* the global's, else the address and the kind of memory */
	uint64_t address;
	uint32_t pid; /* 0 for a lock in the kernel */
	enum wait_reason kind;
	/* False for a condition variable, and for a nameless futex that only idle threads wait on.
	 */
	bool is_contention;
	uint64_t wait_ns, longest_ns;
	uint64_t waits; /* estimated, where waits were sampled */
	uint32_t threads; /* that waited */
	uint64_t kernel_cpu_ns; /* running in the kernel's futex or spin-lock code on its behalf */
	/* Each heaviest first. The holders add up to the waiting whose holder is known. */
	struct lock_stacks waiters, holders, kernel_callers;
	uint32_t entered; /* its place before sorting */
};

struct lock_list {
	VECTOR_FIELDS(struct lock_contention); /* by falling `wait_ns` */
	struct index_map by_lock; /* from a profile's lock to an index above */
};

/* The filter selects among the waiters; its view makes no difference. `out` is overwritten. */
struct error *locks_find(const struct query *query, struct lock_list *out);
void lock_list_deinit(struct lock_list *list);

/* The variable that holds a lock, or "". The caller frees it. */
char *lock_global_name(const struct profile *profile, uint32_t lock, enum wait_reason kind);

/* The entry that a sample's or a group's `lock` belongs to, or NULL. */
const struct lock_contention *lock_list_find(const struct lock_list *list, uint32_t lock);

#endif
