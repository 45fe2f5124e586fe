/* One thread's files in /proc, kept open: opening them costs more than reading them does. */
#ifndef CAPTURE_TIMER_TASK_FILES_H
#define CAPTURE_TIMER_TASK_FILES_H

#include "capture/procfs.h"

enum task_file { TASK_STAT, TASK_SCHEDSTAT, TASK_SCHED, TASK_FILE_COUNT };

/* A zeroed one is of no thread. Each file is opened when it is first read. */
struct task_files {
	uint32_t pid, tid;
	bool is_open[TASK_FILE_COUNT];
	int fds[TASK_FILE_COUNT];
};

void task_files_deinit(struct task_files *files);
/* Makes them this thread's, unless they are. */
void task_files_select(struct task_files *files, uint32_t pid, uint32_t tid);

bool task_files_read_stat(struct task_files *files, struct procfs_stat *out);
bool task_files_read_schedstat(struct task_files *files, struct raw_totals *out);

struct last_switch {
	uint64_t stamp; /* the scheduler's clock when the thread last came on or went off a CPU */
	uint64_t sleeps; /* voluntary switches */
	uint64_t departures; /* all switches */
};

/* Zeros where it cannot be read: before Linux 6.15 the file needs CONFIG_SCHED_DEBUG. */
struct last_switch task_files_read_last_switch(struct task_files *files);

#endif
