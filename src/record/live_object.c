#include "record/live_object.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "capture/heap/preload.h"
#include "capture/procfs.h"
#include "symbol/loaded_image.h"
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

static struct error *check_build(const struct binary *binary, const struct raw_map *map)
{
	if (map->build_id.size && !build_id_equal(&binary->build_id, &map->build_id))
		return error_create("%s is not the build that was mapped", map->path);
	return NULL;
}

/* Devices are not compared: on overlayfs and btrfs a mapping's is not what stat() gives. */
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
	TRY(check_build(binary, map));
	binary->author = file_author(fd, map->path);
	*out = TAKE(binary);
	return NULL;
}

static struct error *open_through_map_files(uint32_t pid, const struct raw_map *map,
					    struct binary **out)
{
	AUTO(mem_free) char *path =
		string_format("/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, pid, map->start,
			      map->start + map->size);
	return open_if_same(-1, path, map, out);
}

static struct error *open_through_root(uint32_t pid, const struct raw_map *map, struct binary **out)
{
	AUTO(fd_close) int root_fd = -1;
	TRY(open_process_root((pid_t)pid, &root_fd));
	return open_if_same(root_fd, map->path, map, out);
}

static struct error *open_program(uint32_t pid, const struct raw_map *map, struct binary **out)
{
	AUTO(mem_free) char *path = string_format("/proc/%" PRIu32 "/exe", pid);
	return open_if_same(-1, path, map, out);
}

/* The process may be gone, and its path still name the same file here. */
static struct error *open_here(uint32_t pid, const struct raw_map *map, struct binary **out)
{
	return open_if_same(-1, map->path, map, out);
}

struct image_start {
	uint64_t address;
	bool is_latest; /* no other part of the file has come since */
};

DEFINE_MAP(image_starts, uint64_t, struct image_start);

/* What the process has mapped now, at the place of a mapping that we were told of. */
struct loaded_file {
	const struct raw_map *wanted;
	struct image_starts starts; /* by inode: where each file's first byte is */
	bool found;
	uint64_t inode, start; /* the start is 0 if that byte is not mapped */
};

static void note_mapping(void *context, const struct raw_map *map)
{
	struct loaded_file *file = context;
	const struct raw_map *wanted = file->wanted;
	if (!map->inode || map->start > wanted->start)
		return;
	/* lld may put several segments in the first page. The lowest is where the image starts. */
	struct image_start *start = image_starts_insert(&file->starts, map->inode, NULL);
	if (!map->file_offset && !start->is_latest)
		start->address = map->start;
	start->is_latest = !map->file_offset;
	if (wanted->start - map->start >= map->size ||
	    wanted->start - wanted->file_offset != map->start - map->file_offset ||
	    (wanted->inode && wanted->inode != map->inode))
		return;
	file->found = true;
	file->inode = map->inode;
	file->start = start->address;
}

static struct error *open_descriptor(uint32_t pid, uint64_t inode, const struct raw_map *map,
				     struct binary **out)
{
	AUTO(mem_free) char *folder = string_format("/proc/%" PRIu32 "/fd", pid);
	AUTO(text_list_deinit) struct text_list names = { 0 };
	folder_list(AT_FDCWD, folder, &names);
	vector_for_each(name, &names) {
		AUTO(mem_free) char *path = string_format("%s/%s", folder, *name);
		struct stat status;
		if (!stat(path, &status) && S_ISREG(status.st_mode) && status.st_ino == inode &&
		    !error_discard(open_if_same(-1, path, map, out)))
			return NULL;
	}
	return error_create("%s is not open", map->path);
}

static size_t read_memory(void *pid, uint64_t address, size_t size, void *bytes)
{
	return procfs_read_memory(*(uint32_t *)pid, address, size, bytes);
}

/* The heap's shim is a file of ours, which the process has closed. */
static struct error *open_our_descriptor(uint32_t pid, const struct raw_map *map,
					 struct binary **out)
{
	if (!text_starts_with(map->path, HEAP_SHIM_PATH))
		return error_create("%s is not ours", map->path);
	return open_descriptor((uint32_t)getpid(), map->inode, map, out);
}

/* For a file that has no path: the process may still have it open, and has it in its memory. */
static struct error *open_from_process(uint32_t pid, const struct raw_map *map, struct binary **out)
{
	struct loaded_file file = { map };
	procfs_read_all_maps(pid, note_mapping, &file);
	image_starts_deinit(&file.starts);
	if (!file.found)
		return error_create("%s is no longer mapped", map->path);
	if (!error_discard(open_descriptor(pid, file.inode, map, out)))
		return NULL;
	if (!file.start)
		return error_from_errno(ENOEXEC, "%s", map->path);

	AUTO(binary_release) struct binary *binary = NULL;
	TRY(loaded_image_open(&(struct process_memory){ read_memory, &pid }, file.start, map->path,
			      &binary));
	TRY(check_build(binary, map));
	*out = TAKE(binary);
	return NULL;
}

struct error *live_object_open(uint32_t pid, const struct raw_map *map, struct binary **out)
{
	static const struct {
		struct error *(*open)(uint32_t pid, const struct raw_map *map, struct binary **out);
		bool needs_identity; /* it finds other files too */
	} ways[] = {
		{ open_through_map_files }, /* only with privilege */
		{ open_through_root },	    { open_program, true }, { open_here, true },
		{ open_our_descriptor },    { open_from_process },
	};
	if (text_equal(map->path, "[vdso]"))
		return open_vdso(pid, map, out);
	if (map->path[0] != '/')
		return error_create("%s is not a file", map->path);

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		if (ways[i].needs_identity && !map->build_id.size && !map->inode)
			continue;
		struct error *err = ways[i].open(pid, map, out);
		/* With a build id it was ELF, and what we found is some other file. */
		if (!err || (err->errnum == ENOEXEC && !map->build_id.size))
			return err;
		error_destroy(err);
	}
	return error_create("%s is out of reach", map->path);
}
