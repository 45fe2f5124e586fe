/*
 * Finds the target's threads, processes, execs and mappings by looking in /proc, and delivers them
 * as the events that the kernel would have sent.
 */
#ifndef CAPTURE_TIMER_CENSUS_H
#define CAPTURE_TIMER_CENSUS_H

#include "base/map.h"
#include "capture/procfs.h"
#include "capture/timer/account.h"
#include "capture/timer/lockstep.h"

struct census_process {
	uint32_t pid;
	uint32_t thread_count; /* that are in the census */
	enum arch arch;
	uint64_t stack_start, code_size; /* an exec changes these */
	uint64_t code_kib, maps_read_ns; /* when its mappings were last read */
	uint64_t maps_rested_ns; /* when the cost of those readings will be paid off */
	struct index_map maps; /* a hash of each that has been delivered */
	uint32_t helper_pid; /* a child that is about to trace it, or 0 */
	bool named; /* by the options */
	bool alone; /* only the threads that the options name are watched */
	bool before_exec;
	bool lost_thread; /* since the census was last tidied */
};

struct census_thread {
	struct census_process *process;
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

DEFINE_MAP(census_threads, uint32_t, struct census_thread *);
DEFINE_MAP(census_processes, uint32_t, struct census_process *);

struct census {
	const struct capture_options *options;
	const struct raw_sink *sink;
	VECTOR(struct census_thread *) threads; /* new ones are appended */
	struct census_threads tids;
	struct census_processes processes;
	size_t named_count;
	uint64_t since_ns; /* what is found now was born after this */
	bool has_children_files;
	uint32_t launched_pid; /* if there is one, our own new children are its orphans */
	struct index_map strangers; /* processes that are not the target's */
};

void census_init(struct census *census, const struct capture_options *options,
		 const struct raw_sink *sink);
void census_deinit(struct census *census);

/* NULL for one that is unknown or gone. */
struct census_thread *census_find_thread(const struct census *census, uint32_t tid);

/* Adds what the options name. */
void census_attach(struct census *census);
/* Adds a child that is about to exec, in place of all that is there. */
void census_launch(struct census *census, uint32_t pid);

/* Acts on what a live thread's stat shows: an exec, a new name, new threads, and its children. */
void census_update(struct census *census, struct census_thread *thread,
		   const struct procfs_stat *stat);
/* The part of that which notices an exec or a new name. */
void census_update_name(struct census *census, struct census_thread *thread,
			const struct procfs_stat *stat);
/* Looks for the children that census_update() cannot find. */
void census_search(struct census *census);
/* Their ids will be used again. */
void census_forget_dead_strangers(struct census *census);
/* Delivers the mappings that are new. To be called between taking a stack and delivering it. */
void census_refresh_maps(struct census *census, struct census_thread *thread,
			 const struct procfs_status *status);

/*
 * For a thread that has vanished, and may live on under its process's id after an exec. It stays in
 * `threads`, as `gone`, until the next tidying.
 */
void census_lose_thread(struct census *census, struct census_thread *thread);
void census_tidy(struct census *census);

#endif
