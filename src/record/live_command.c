#include "record/live_command.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/cursor.h"
#include "base/file.h"
#include "capture/procfs.h"
#include "profile/model.h"
#include "symbol/open.h"

/* The kernel leaves the path that was given to execve() above the strings that a title replaces. */
char *live_program_path(void *context, uint32_t pid)
{
	AUTO(mem_free) char *auxv_path = string_format("/proc/%" PRIu32 "/auxv", pid);
	AUTO(vector_deinit) struct buffer auxv = { 0 };
	if (error_discard(file_read_all(auxv_path, PATH_MAX, &auxv)))
		return NULL;
	bool is_wide = arch_info(procfs_process_arch(pid))->word_size == sizeof(uint64_t);
	for (struct cursor in = cursor_over(auxv.items, auxv.count);
	     cursor_left(&in) && !in.failed;) {
		uint64_t type = is_wide ? cursor_u64(&in) : cursor_u32(&in);
		uint64_t value = is_wide ? cursor_u64(&in) : cursor_u32(&in);
		if (type != AT_EXECFN)
			continue;
		char path[PATH_MAX];
		size_t size = procfs_read_memory(pid, value, sizeof(path), path);
		return size ? string_copy_n(path, size) : NULL;
	}
	return NULL;
}

bool live_has_title(void *context, uint32_t pid, const char *name)
{
	char start[2 * THREAD_NAME_MAX];
	return file_read_small(start, sizeof(start), "/proc/%" PRIu32 "/cmdline", pid) > 0 &&
	       text_starts_with(start, name);
}

/*
 * An argument may name a mount that hangs, or one that a look would set off. So only the kernel's
 * cache of names is asked, where it can be (Linux 5.12). It has every file that was lately used.
 */
static int open_cached(int folder_fd, const char *path, uint64_t confinement)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_CACHED | RESOLVE_NO_MAGICLINKS | confinement };
	int fd = (int)syscall(SYS_openat2, folder_fd, path, &how, sizeof(how));
	if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EINVAL))
		fd = confinement ? open_path_by_walking(folder_fd, path, true) :
				   openat(folder_fd, path, O_PATH | O_CLOEXEC);
	return MAX(fd, -1);
}

static bool is_regular_file(int folder_fd, const char *path, uint64_t confinement)
{
	AUTO(fd_close) int fd = open_cached(folder_fd, path, confinement);
	struct statx status;
	return fd >= 0 && !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) &&
	       S_ISREG(status.stx_mode);
}

void live_keep_files(void *context, uint32_t pid, struct text_list *paths)
{
	AUTO(mem_free) char *cwd_path = string_format("/proc/%" PRIu32 "/cwd", pid);
	AUTO(fd_close) int cwd_fd = open(cwd_path, O_PATH | O_CLOEXEC);
	AUTO(fd_close) int root_fd = -1;
	if (cwd_fd < 0 || error_discard(open_process_root((pid_t)pid, &root_fd))) {
		text_list_deinit(paths);
		return;
	}
	/* Under another root, a link or a ".." that leaves the folder would lead into ours. */
	uint64_t within_cwd = root_is_ours(root_fd) ? 0 : RESOLVE_BENEATH;
	size_t kept = 0;
	vector_for_each(path, paths) {
		if (**path == '/' ? is_regular_file(root_fd, *path, RESOLVE_IN_ROOT) :
				    is_regular_file(cwd_fd, *path, within_cwd))
			paths->items[kept++] = *path;
		else
			free(*path);
	}
	paths->count = kept;
}
