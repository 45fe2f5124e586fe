/*
 * What /proc says of processes and threads. Any of them may vanish at any moment, so a failure is
 * no error here: the functions return false, with errno set.
 */
#ifndef CAPTURE_PROCFS_H
#define CAPTURE_PROCFS_H

#include "capture/capture.h"
#include "capture/cause.h"

/* These append. */
bool procfs_list_processes(struct id_list *out);
bool procfs_list_threads(uint32_t pid, struct id_list *out);
/* The processes that this one thread is the parent of. */
bool procfs_list_children(uint32_t pid, uint32_t tid, struct id_list *out);
/* All that descend from those in the list, until it holds `limit`. */
void procfs_add_descendants(struct id_list *pids, size_t limit);
/* The numbers in a file such as cgroup.procs. */
bool procfs_read_ids(const char *path, struct id_list *out);

/* The process that a thread belongs to, or 0. */
uint32_t procfs_process_of(uint32_t tid);

/* The architecture of the program that a process runs; the host's where that cannot be read. */
enum arch procfs_process_arch(uint32_t pid);

struct procfs_stat {
	char comm[64];
	char state; /* the kernel's letter: R, S, D, T, t, Z, I ... */
	bool kernel_thread;
	bool exiting;
	uint32_t parent_pid, thread_count, cpu;
	uint32_t exit_signal; /* that its parent gets */
	uint64_t start_ticks;
	uint64_t system_ticks, reaped_system_ticks; /* its own, and its children's */
	uint64_t page_faults;
	uint64_t code_size;
	uint64_t stack_start; /* changes with each exec; 0 without the right to trace */
};

bool procfs_parse_stat(const char *text, struct procfs_stat *out);
bool procfs_read_stat(uint32_t pid, uint32_t tid, struct procfs_stat *out);

static inline bool procfs_stat_is_dead(const struct procfs_stat *stat)
{
	return stat->state == 'Z' || stat->state == 'X';
}

struct procfs_status {
	/* Bit 0 is signal 1. */
	uint64_t pending_signals, blocked_signals, ignored_signals, caught_signals;
	uint64_t code_kib; /* executable memory that is not writable */
	uint64_t sleeps; /* voluntary context switches */
	uint64_t resident_kib, peak_resident_kib, anonymous_kib;
	uint64_t descriptor_room; /* the size of its table */
};

bool procfs_read_status(uint32_t pid, uint32_t tid, struct procfs_status *out);

/* Totals since the thread's birth. `blocked_ns` is RAW_UNKNOWN. */
bool procfs_parse_schedstat(const char *text, struct raw_totals *out);
bool procfs_read_schedstat(uint32_t pid, uint32_t tid, struct raw_totals *out);
struct raw_totals procfs_totals_since(const struct raw_totals *base, const struct raw_totals *now);

/* Where a blocked thread entered the kernel. */
struct procfs_syscall {
	struct system_call call; /* `arch` is left to the caller */
	uint64_t stack_pointer, pc;
};

/* Fails with EAGAIN for a thread that is running or runnable, and EPERM or EACCES if denied. */
bool procfs_parse_syscall(const char *text, struct procfs_syscall *out);
bool procfs_read_syscall(uint32_t pid, uint32_t tid, struct procfs_syscall *out);

/* Returns how many bytes it got: it stops at the first page that cannot be read. */
size_t procfs_read_memory(uint32_t tid, uint64_t address, size_t size, void *out);

/* One line of /proc/PID/maps. `out->path` points into the line. */
bool procfs_parse_map(const char *line, struct raw_map *out, bool *executable);
/* Visits each executable mapping. `tid` may be any thread of the process. */
bool procfs_read_maps(uint32_t tid, void (*visit)(void *context, const struct raw_map *map),
		      void *context);

/* The same for all mappings, whatever their permissions. */
bool procfs_read_all_maps(uint32_t tid, void (*visit)(void *context, const struct raw_map *map),
			  void *context);

/* These tell a sink of what already runs. */

/* RAW_EXISTING */
void procfs_deliver_stat(uint32_t pid, uint32_t tid, const struct procfs_stat *stat,
			 uint64_t time_ns, const struct raw_sink *sink);
/* RAW_COMMAND */
bool procfs_deliver_command(uint32_t pid, uint64_t time_ns, const struct raw_sink *sink);
/* RAW_MAP */
bool procfs_deliver_maps(uint32_t pid, uint64_t time_ns, const struct raw_sink *sink);
/* A RAW_MAP of RAW_KERNEL_PID named "[NAME]" for each module whose address we may see. */
void procfs_deliver_modules(uint64_t time_ns, const struct raw_sink *sink);

#endif
