#include "record/jit_file.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "symbol/open.h"

#define SEARCH_INTERVAL_NS (20 * NS_PER_MS)
/* The times of files and of process starts both go by the kernel's tick. */
#define TICK_SLACK_NS (30 * NS_PER_MS)

void jit_file_init(struct jit_file *file, const struct recorder_options *options,
		   const struct process *process)
{
	const struct host *host = options->host;
	*file = (struct jit_file){
		.options = options,
		.pid = process->pid,
		.namespace_pid = process->namespace_pid ?: process->pid,
		.root_fd = host->open_root ? host->open_root(host->context, process->pid) : -1,
		.author = USER_UNKNOWN,
		.origin = { geteuid(), profile_writer_recording(options->writer)->epoch_start_ns },
	};
	if (host->learn_origin)
		host->learn_origin(host->context, file->pid, &file->origin);
}

void jit_file_deinit(struct jit_file *file)
{
	jit_table_destroy(TAKE(file->table));
	fd_close(&file->root_fd);
}

/* Since 1970. */
static uint64_t modified_ns(int fd)
{
	struct stat status;
	return fstat(fd, &status) ? 0 : timespec_ns(status.st_mtim);
}

static bool try_open(struct jit_file *file, enum jit_format format, const char *path)
{
	const struct host *host = file->options->host;
	if (!host->learn_origin)
		return false;
	/* It may have become another user since. */
	host->learn_origin(host->context, file->pid, &file->origin);
	AUTO(fd_close) int fd = -1;
	AUTO(error_release) struct error *err =
		open_owned_in_root(file->root_fd, path, file->origin.owner, &fd);
	if (err && err->errnum != ENOENT && file->expected && !file->warned) {
		notify_warn(file->options->notifier, "%s; the generated code has no names",
			    err->message);
		file->warned = true;
	}
	/* Nobody deletes these files, so one may be left from an earlier process with this pid. */
	if (err || modified_ns(fd) + TICK_SLACK_NS < file->origin.started_ns)
		return false;

	/* What an earlier file said stays in the recording, under the same author. */
	bool is_known = file_author(fd, path) != USER_UNKNOWN &&
			(!file->table || file->author == file->origin.owner);
	file->author = is_known ? file->origin.owner : USER_UNKNOWN;
	jit_table_destroy(file->table);
	file->format = format;
	file->fd = fd;
	file->table = jit_table_create(format, TAKE_FD(fd), path, file->options->notifier);
	file->current_to_ns = 0;
	return true;
}

bool jit_file_is_dump(const char *path)
{
	return !fnmatch("jit-[0-9]*.dump", path_base_name(path), 0);
}

bool jit_file_use_dump(struct jit_file *file, const char *path)
{
	return (!file->table || file->format != JIT_DUMP) && try_open(file, JIT_DUMP, path);
}

void jit_file_catch_up(struct jit_file *file, uint64_t time_ns, bool final)
{
	if (time_ns < file->current_to_ns && !final)
		return;
	if (!file->table) {
		AUTO(mem_free) char *path =
			string_format("/tmp/perf-%" PRIu32 ".map", file->namespace_pid);
		try_open(file, JIT_PERF_MAP, path);
	}
	uint64_t now_ns = MAX(clock_now_ns(), time_ns);
	file->current_to_ns = now_ns + (file->table ? 1 : SEARCH_INTERVAL_NS);
	if (!file->table)
		return;

	const struct recording *recording = profile_writer_recording(file->options->writer);
	uint64_t written_ns = 0;
	if (recording->epoch_start_ns)
		written_ns = elapsed_ns(recording->epoch_start_ns,
					modified_ns(file->fd) + recording->clock_start_ns);
	jit_table_read(file->table, now_ns, MIN(written_ns, now_ns), final);
}

bool jit_file_read_code(const struct jit_file *file, const struct jit_code *code, void *bytes)
{
	const struct host *host = file->options->host;
	size_t size = (size_t)code->size;
	if (code->bytes_offset)
		return !error_discard(fd_read_at(file->fd, code->bytes_offset, size, bytes));
	/* Unless other code has taken its place. */
	return host->read_memory &&
	       jit_table_find(file->table, code->address, UINT64_MAX) == code &&
	       host->read_memory(host->context, file->pid, code->address, size, bytes) == size;
}
