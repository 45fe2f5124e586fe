/* Which locks were waited for, by whom, and what their holders were doing meanwhile. */
#ifndef ANALYSIS_WAITS_LOCKS_H
#define ANALYSIS_WAITS_LOCKS_H

#include "analysis/query/query.h"

/* Stacks that show the same functions are one, and kernel frames are left off. */
struct lock_stack {
	uint32_t stack; /* the heaviest of them; STACK_NOT_WALKED for a holder that no sample saw */
	uint8_t reason; /* for a holder, what it was doing: REASON_NONE is running */
	bool unknown; /* for a holder: not even its thread is known */
	uint64_t ns; /* waited; for a holder, the waiting that it caused; or spent in the kernel */
	uint64_t heaviest_ns;
};

DEFINE_VECTOR(lock_stacks, struct lock_stack);

/* The waits for a lock at one line of the program, and those who held it during them. */
struct lock_site {
	struct call call;
	struct lock_stacks holders;
};

struct lock_holder {
	uint32_t thread; /* or 0, for the part whose holder is unknown */
	uint64_t ns;
};

/* A lock, or anything else that threads wait on through a futex. */
struct lock_contention {
	char *name; /* the global's, else the address and the kind of memory */
	bool is_global;
	uint64_t address;
	uint32_t pid; /* 0 for a lock in the kernel */
	enum wait_reason kind;
	uint64_t wait_ns;
	uint32_t threads; /* that waited */
	bool of_goroutines; /* those are no threads of the system */
	uint64_t kernel_cpu_ns; /* running in the kernel's futex or spin-lock code on its behalf */

	/* The rest is from lock_list_measure(). Each list is heaviest first. */
	uint64_t longest_ns;
	uint64_t waits; /* estimated, where waits were sampled */
	struct lock_stacks waiters, kernel_callers;
	/* Only where wait_reason_is_lock(kind). Each of the three adds up to `wait_ns`. */
	struct lock_stacks holders;
	VECTOR(struct lock_holder) holder_threads;
	VECTOR(struct lock_site) sites;
};

struct lock_list {
	VECTOR_FIELDS(struct lock_contention); /* by falling `wait_ns` */
	struct index_map by_lock; /* from a profile's lock and a reason to an index above */
	bool measured;
	struct hold_log *log; /* borrowed, for lock_list_measure() to fill; or NULL */
};

/* Both steps below. The filter selects among the waiters; its view makes no difference. */
struct error *locks_find(const struct query *query, struct lock_list *out);

/*
 * Names the locks and adds up their waits, without a pass over the samples. `groups` are those of
 * a query in the wall view, gathered by `lock`; and by `blocked_thread`, for `threads` to be
 * right before the list is measured.
 */
void lock_list_init(struct lock_list *list, const struct query *query,
		    const struct group_list *groups);
/* Fills in the rest from the same query, unless that has been done. */
struct error *lock_list_measure(struct lock_list *list, const struct query *query);
void lock_list_deinit(struct lock_list *list);

/* The entry that a sample's or a group's `lock` and `reason` belong to, or NULL. */
const struct lock_contention *lock_list_find(const struct lock_list *list, uint32_t lock,
					     enum wait_reason reason);

#endif
