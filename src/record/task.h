/* The processes and threads that are alive, or have only just exited. Times are the profile's. */
#ifndef RECORD_TASK_H
#define RECORD_TASK_H

#include "record/space.h"

/* For jit.c. */
struct process_jit {
	uint32_t own, parent; /* numbers of their generated code, or 0 */
	uint64_t forked_ns; /* on the source's clock */
	uint64_t stack_count;
};

/* For gauges.c. */
struct process_gauges {
	uint64_t resident_bytes; /* as last stored */
	uint32_t quota; /* as the host numbers them, or 0 */
	uint64_t quota_search_ns, quota_interval_ns;
};

struct process {
	uint32_t pid;
	uint32_t namespace_pid;
	uint32_t main_thread; /* its index in the profile */
	uint32_t command, public_command; /* strings */
	uint32_t thread_count;
	struct space space;
	uint64_t shim_start, shim_size; /* the code that --heap preloads */
	struct process_jit jit;
	struct process_gauges gauges;
	struct index_map locks; /* by address */
	struct index_map tids; /* by namespace tid, where the process has a namespace of its own */
};

/* One level of a thread's last stack: consecutive stacks mostly share their outer frames. */
struct stack_level {
	uint64_t pc; /* or, in a language, its function and line joined by key_pair() */
	uint32_t stack;
	bool is_return, in_kernel, in_language;
};

/* Where a thread waits, and what for. */
struct wait_site {
	uint32_t stack; /* 0: not known yet */
	uint32_t lock;
	uint32_t awaited; /* the thread that it joins, or the process at the other end */
	uint32_t labels; /* with the thread's own; or 0 */
	uint16_t flags; /* SAMPLE_TIMED */
	uint8_t reason;
	bool is_managed; /* as in struct raw_cause */
};

/* A stretch in which one thread had the lock that another waits for. */
struct lock_hold {
	uint64_t from_ns, to_ns;
	uint32_t holder; /* or 0 */
	uint32_t lock; /* or 0, for that of the next wait */
	uint16_t flags; /* those of enum sample_flag that speak of the holder */
};

DEFINE_VECTOR(lock_holds, struct lock_hold);

/* How a thread has spent its time. */
struct time_totals {
	uint64_t ns[STATE_COUNT];
	uint64_t switches;
};

struct thread {
	uint32_t index; /* in the profile */
	struct profile_thread row;
	bool row_changed;
	struct process *process;
	uint32_t labels; /* the set that all its samples have: its open regions */
	bool lives_on; /* it counts as exited only until it is retired */
	bool in_exec; /* its registers are still those of the program before */

	/* For stack.c. */
	VECTOR(struct stack_level) levels; /* outermost first */
	uint32_t levels_root, levels_version;
	uint64_t touched_address;

	/* For ledger.c. */
	struct time_totals counted, written;
	uint64_t counted_to_ns, written_to_ns;
	uint64_t sampled_ns; /* how much of its running time has samples or fillers */

	/* For running.c. */
	uint64_t last_sample_ns;
	uint32_t last_stack;

	/* The wait that is going on, and how much of it has been written in pieces. */
	struct wait_site site;
	uint64_t earlier_ns;
	struct lock_holds holds; /* for holds.c */

	uint64_t throttled_ns; /* for gauges.c: how far its waits have claimed its cgroup's count */
	struct switch_state *switches; /* for switches.c, which frees it */
};

DEFINE_MAP(thread_map, uint32_t, struct thread *);
DEFINE_MAP(process_map, uint32_t, struct process *);

struct tasks {
	const struct recorder_options *options;
	struct thread_map threads; /* by tid */
	struct process_map processes; /* by pid */
	uint32_t run;
	uint32_t launched_pid;
};

void tasks_deinit(struct tasks *tasks);

DEFINE_VECTOR(thread_list, struct thread *);
/* Appends them all in the order of their birth, which also compresses best. */
void tasks_list(const struct tasks *tasks, struct thread_list *out);

/* NULL if there is none. */
struct thread *tasks_find(const struct tasks *tasks, uint32_t tid);
/* The thread that knows itself by this id, in the pid namespace of `process`; or NULL. */
struct thread *tasks_find_in_namespace(const struct tasks *tasks, const struct process *process,
				       uint32_t tid);

/*
 * A thread whose tid is free. It inherits from `parent`, which is NULL if its birth was not seen.
 */
struct thread *tasks_add(struct tasks *tasks, uint32_t pid, uint32_t tid,
			 const struct thread *parent, uint64_t time_ns);
/* Writes the thread's last state, and frees it. */
void tasks_remove(struct tasks *tasks, struct thread *thread);

void thread_rename(struct tasks *tasks, struct thread *thread, const char *name, uint64_t time_ns);
void thread_set_command(struct tasks *tasks, struct thread *thread,
			const struct raw_command *command, uint64_t time_ns);
/* Its process starts afresh. */
void thread_exec(struct thread *thread);
/* Adds it to the profile, as the first of its process if that has no thread there yet. */
void thread_enter(struct tasks *tasks, struct thread *thread);
/* Writes its row, if that has changed. */
void thread_store(struct tasks *tasks, struct thread *thread);

static inline bool thread_has_exited(const struct thread *thread)
{
	return thread->row.flags & THREAD_EXITED;
}

static inline bool thread_was_born_watched(const struct thread *thread)
{
	return !(thread->row.flags & (THREAD_PREEXISTING | THREAD_LAUNCHED));
}

/* A sample of the thread as it is now, for the caller to complete. */
static inline struct sample thread_sample(const struct thread *thread, enum thread_state state,
					  uint64_t time_ns)
{
	return (struct sample){ .time_ns = time_ns,
				.thread = thread->index,
				.comm = thread->row.name,
				.labels = thread->labels,
				.cpu = CPU_UNKNOWN,
				.state = state,
				.reason = state == STATE_RUNNABLE ? REASON_CPU : REASON_NONE };
}

#endif
