/*
 * Finds the target's threads, processes, execs and mappings by looking in /proc, and delivers them
 * as the events that the kernel would have sent.
 */
#ifndef CAPTURE_TIMER_TASK_SET_H
#define CAPTURE_TIMER_TASK_SET_H

#include "base/map.h"
#include "capture/procfs.h"
#include "capture/timer/account.h"
#include "capture/timer/lockstep.h"

struct task_set_process {
	uint32_t pid;
	uint32_t thread_count; /* that are in the task set */
	enum arch arch;
	uint64_t stack_start, code_size; /* an exec changes these */
	uint64_t code_kib, maps_read_ns; /* when its mappings were last read */
	uint64_t maps_rested_ns; /* when the cost of those readings will be paid off */
	struct index_map maps; /* a hash of each that has been delivered */
	uint32_t helper_pid; /* a child that is about to trace it, or 0 */
	bool named; /* by the options */
	bool alone; /* only the threads that the options name are watched */
	bool before_exec;
	bool lost_thread; /* since the task set was last tidied */
};

struct task_set_thread {
	struct task_set_process *process;
	uint32_t tid;
	char comm[sizeof((struct procfs_stat){ 0 }.comm)];
	struct account account;
	uint32_t cpu; /* where it was last seen, or RAW_NO_CPU */
	struct raw_totals settled; /* its schedstat when it was last seen blocked, or sampled */
	uint64_t sleeps; /* and how often it had given up the CPU by then */
	uint64_t page_faults; /* its own, when it last caused a reading of the mappings */
	uint64_t owner_address; /* of the lock that it was last seen to wait for, or 0 */
	uint64_t quiet_since_ns; /* blocked in one wait since then, or 0 */
	uint64_t weighed_ns; /* the running time in its schedstat that ticks have accounted for */
	uint64_t usual_weight_ns; /* a moving mean of that time for each tick that found it */
	uint32_t steady_samples; /* in a row, with no blocking or long queueing between them */
	struct lockstep *lockstep; /* owned; NULL until a sample has shown where its stack is */
	bool gone;
};

DEFINE_MAP(task_set_threads, uint32_t, struct task_set_thread *);
DEFINE_MAP(task_set_processes, uint32_t, struct task_set_process *);

struct task_set {
	const struct capture_options *options;
	const struct raw_sink *sink;
	VECTOR(struct task_set_thread *) threads; /* new ones are appended */
	struct task_set_threads tids;
	struct task_set_processes processes;
	size_t named_count;
	uint64_t since_ns; /* what is found now was born after this */
	bool has_children_files;
	uint32_t launched_pid; /* if there is one, our own new children are its orphans */
	struct index_map strangers; /* processes that are not the target's */
};

void task_set_init(struct task_set *task_set, const struct capture_options *options,
		   const struct raw_sink *sink);
void task_set_deinit(struct task_set *task_set);

/* NULL for one that is unknown or gone. */
struct task_set_thread *task_set_find_thread(const struct task_set *task_set, uint32_t tid);

/* Adds what the options name. */
void task_set_attach(struct task_set *task_set);
/* Adds a child that is about to exec, in place of all that is there. */
void task_set_launch(struct task_set *task_set, uint32_t pid);

/* Acts on what a live thread's stat shows: an exec, a new name, new threads, and its children. */
void task_set_update(struct task_set *task_set, struct task_set_thread *thread,
		     const struct procfs_stat *stat);
/* The part of that which notices an exec or a new name. */
void task_set_update_name(struct task_set *task_set, struct task_set_thread *thread,
			  const struct procfs_stat *stat);
/* Adds a process that is not known yet, if it is the child of one that is. Else does nothing. */
void task_set_seek(struct task_set *task_set, uint32_t pid);
/* Looks for the children that task_set_update() cannot find. */
void task_set_search(struct task_set *task_set);
/* Their ids will be used again. */
void task_set_forget_dead_strangers(struct task_set *task_set);
/* Delivers the mappings that are new. To be called between taking a stack and delivering it. */
void task_set_refresh_maps(struct task_set *task_set, struct task_set_thread *thread,
			   const struct procfs_status *status);

/*
 * For a thread that has vanished, and may live on under its process's id after an exec. It stays in
 * `threads`, as `gone`, until the next tidying.
 */
void task_set_lose_thread(struct task_set *task_set, struct task_set_thread *thread);
void task_set_tidy(struct task_set *task_set);

#endif
