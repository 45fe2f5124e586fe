#include "capture/resource/other_end.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "capture/procfs.h"

#define FAMILY_MAX 256
#define DESCRIPTORS_MAX 1024
#define REMEMBERED_MAX 4096
/* A shell takes a moment to hand the ends out, so a first answer is soon checked again. */
#define VALIDITY_MIN_NS NS_PER_MS
#define VALIDITY_MAX_NS NS_PER_S

void other_ends_deinit(struct other_ends *ends)
{
	end_map_deinit(&ends->found);
}

static bool is_end(int folder, const char *name, struct end_key key)
{
	/* A file on a server that hangs must not hold us up too. */
	struct statx file;
	struct stat link;
	return statx(folder, name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file) == 0 &&
	       file.stx_ino == key.inode && (S_ISFIFO(file.stx_mode) || S_ISSOCK(file.stx_mode)) &&
	       fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
	       (link.st_mode & key.access);
}

static bool has_end(uint32_t pid, struct end_key key)
{
	AUTO(mem_free) char *path = string_format("/proc/%" PRIu32 "/fd", pid);
	AUTO(dir_close) DIR *folder = opendir(path);
	const struct dirent *entry;
	for (int i = 0; folder && i < DESCRIPTORS_MAX && (entry = readdir(folder)); i++)
		if (entry->d_type == DT_LNK && is_end(dirfd(folder), entry->d_name, key))
			return true;
	return false;
}

static bool descends_from(uint32_t pid, uint32_t ancestor)
{
	struct procfs_stat stat;
	for (int i = 0; i < FAMILY_MAX && pid != ancestor && procfs_read_stat(pid, pid, &stat); i++)
		pid = stat.parent_pid;
	return pid == ancestor;
}

/* The family is listed from the eldest down. */
static uint32_t search(struct end_key key)
{
	uint32_t eldest = key.waiting_pid;
	struct procfs_stat stat;
	for (int i = 0; i < 2 && procfs_read_stat(eldest, eldest, &stat) && stat.parent_pid > 1;
	     i++)
		eldest = stat.parent_pid;
	AUTO(vector_deinit) struct id_list family = { 0 };
	vector_push(&family, eldest);
	procfs_add_descendants(&family, FAMILY_MAX);

	uint32_t found = 0;
	vector_for_each(pid, &family) {
		if (!has_end(*pid, key))
			continue;
		if (found && (*pid == key.waiting_pid || found == key.waiting_pid ||
			      !descends_from(*pid, found)))
			return 0;
		found = found ?: *pid;
	}
	return family.count < FAMILY_MAX ? found : 0;
}

uint32_t other_ends_find(struct other_ends *ends, struct end_key key)
{
	if (end_map_count(&ends->found) >= REMEMBERED_MAX)
		end_map_clear(&ends->found);
	struct found_end *end = end_map_insert(&ends->found, key, NULL);
	if (clock_now_ns() < end->valid_until_ns)
		return end->pid;
	if (!budget_begin(&ends->budget))
		return end->validity_ns >= VALIDITY_MAX_NS ? end->pid : 0;
	uint32_t pid = search(key);
	budget_end(&ends->budget);
	end->validity_ns = pid == end->pid ? MIN(8 * end->validity_ns, VALIDITY_MAX_NS) : 0;
	end->validity_ns = MAX(end->validity_ns, VALIDITY_MIN_NS);
	end->valid_until_ns = clock_now_ns() + end->validity_ns;
	return end->pid = pid;
}
