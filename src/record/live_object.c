#include "record/live_object.h"

#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/text.h"
#include "capture/procfs.h"
#include "symbol/open.h"

#define VDSO_SIZE_MAX ((size_t)1 << 20)

/* Processes of our own word size share our vdso, which we can read when they are gone or barred. */
static struct error *open_vdso(uint32_t pid, const struct raw_map *map, struct binary **out)
{
	size_t size = (size_t)MIN(map->size, VDSO_SIZE_MAX);
	AUTO(mem_free) void *bytes = mem_alloc(size, 1);
	uint64_t ours = getauxval(AT_SYSINFO_EHDR);
	if (ours && (sizeof(void *) == 8) == (map->start > UINT32_MAX))
		memcpy(bytes, (const void *)(uintptr_t)ours, size);
	else
		size = procfs_read_memory(pid, map->start, size, bytes);
	return binary_open_memory(bytes, size, map->path, out);
}

/* Only the inode is compared: on overlayfs and btrfs a mapping's device is not what stat() gives.
 */
static struct error *open_if_same(int root_fd, const char *path, const struct raw_map *map,
				  struct binary **out)
{
	AUTO(fd_close) int fd = -1;
	TRY(open_in_root(root_fd, path, &fd));
	struct stat status;
	if (!map->build_id.size && map->inode &&
	    (fstat(fd, &status) || status.st_ino != map->inode))
		return error_create("%s is not the file that was mapped", path);
	AUTO(binary_release) struct binary *binary = NULL;
	TRY(binary_open(fd, map->path, &binary));
	if (map->build_id.size && !build_id_equal(&binary->build_id, &map->build_id))
		return error_create("%s is not the build that was mapped", path);
	binary->author = file_author(fd, map->path);
	*out = TAKE(binary);
	return NULL;
}

static struct error *open_through_root(uint32_t pid, const struct raw_map *map, struct binary **out)
{
	AUTO(fd_close) int root_fd = -1;
	TRY(open_process_root((pid_t)pid, &root_fd));
	return open_if_same(root_fd, map->path, map, out);
}

struct error *live_object_open(uint32_t pid, const struct raw_map *map, struct binary **out)
{
	if (text_equal(map->path, "[vdso]"))
		return open_vdso(pid, map, out);
	if (map->path[0] != '/')
		return error_create("%s is not a file", map->path);

	/* These two reach a file that has been deleted. The first needs privilege. */
	AUTO(mem_free) char *mapped =
		string_format("/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, pid, map->start,
			      map->start + map->size);
	AUTO(mem_free) char *program = string_format("/proc/%" PRIu32 "/exe", pid);
	bool checkable = map->build_id.size || map->inode;
	if (!error_discard(open_if_same(-1, mapped, map, out)) ||
	    !error_discard(open_through_root(pid, map, out)) ||
	    (checkable && !error_discard(open_if_same(-1, program, map, out))))
		return NULL;
	/* The process is gone. Its path may still name the same file here. */
	return checkable ? open_if_same(-1, map->path, map, out) :
			   error_create("%s can no longer be identified", map->path);
}
