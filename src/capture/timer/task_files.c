#include "capture/timer/task_files.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"

void task_files_deinit(struct task_files *files)
{
	for (size_t i = 0; i < TASK_FILE_COUNT; i++) {
		if (files->is_open[i])
			close(files->fds[i]);
		files->is_open[i] = false;
	}
}

void task_files_select(struct task_files *files, uint32_t pid, uint32_t tid)
{
	if (files->pid == pid && files->tid == tid)
		return;
	task_files_deinit(files);
	*files = (struct task_files){ pid, tid };
}

/* Leaves `text` empty if it fails. */
static bool read_file(struct task_files *files, enum task_file file, char *text, size_t size)
{
	static const char *const names[TASK_FILE_COUNT] = { "stat", "schedstat", "sched" };
	if (!files->is_open[file]) {
		char path[64];
		snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task/%" PRIu32 "/%s", files->pid,
			 files->tid, names[file]);
		files->fds[file] = open(path, O_RDONLY | O_CLOEXEC);
		files->is_open[file] = files->fds[file] >= 0;
	}
	ssize_t length = files->is_open[file] ? pread(files->fds[file], text, size - 1, 0) : 0;
	text[MAX(length, 0)] = '\0';
	/* The thread is gone, and another may get its id. */
	if (length < 0)
		task_files_deinit(files);
	return length > 0;
}

bool task_files_read_stat(struct task_files *files, struct procfs_stat *out)
{
	char text[1024];
	return read_file(files, TASK_STAT, text, sizeof(text)) && procfs_parse_stat(text, out);
}

bool task_files_read_schedstat(struct task_files *files, struct raw_totals *out)
{
	char text[96];
	return read_file(files, TASK_SCHEDSTAT, text, sizeof(text)) &&
	       procfs_parse_schedstat(text, out);
}

static const char *value_after(const char *text, const char *label)
{
	const char *line = strstr(text, label), *colon = line ? strchr(line, ':') : NULL;
	return colon ? colon + 1 : "";
}

struct last_switch task_files_read_last_switch(struct task_files *files)
{
	char text[4096], *end;
	struct last_switch last = { 0 };
	read_file(files, TASK_SCHED, text, sizeof(text));
	/* The first line has the thread's name, which is too short to hold any of these labels. */
	uint64_t ms = strtoull(value_after(text, "\nse.exec_start    "), &end, 10);
	if (*end == '.')
		last.stamp = ms * NS_PER_MS + strtoull(end + 1, NULL, 10);
	last.sleeps = strtoull(value_after(text, "\nnr_voluntary_switches"), NULL, 10);
	last.departures = strtoull(value_after(text, "\nnr_switches      "), NULL, 10);
	return last;
}
