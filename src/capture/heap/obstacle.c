#include "capture/heap/obstacle.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/arch.h"
#include "base/text.h"

const struct heap_obstacle_info *heap_obstacle_info(enum heap_obstacle obstacle)
{
	static const struct heap_obstacle_info table[OBSTACLE_COUNT] = {
		[OBSTACLE_ATTACHED] = { "[heap not seen: already running]",
					"it was already running, so nothing can be preloaded. "
					"Start it under hotwait --heap" },
		[OBSTACLE_STATIC] = { "[heap not seen: static program]",
				      "it is linked statically, so nothing can be preloaded. Link "
				      "it dynamically, or look at -e page-faults" },
		[OBSTACLE_FOREIGN] = { "[heap not seen: other architecture]",
				       "it is for another architecture than this hotwait" },
		[OBSTACLE_NOT_PRELOADED] = { "[heap not seen: not preloaded]",
					     "it did not load the shim: it is static or setuid, "
					     "or was started as another user or without LD_PRELOAD" },
		[OBSTACLE_GO] = { "[heap not seen: Go]",
				  "Go keeps a heap of its own, for which it has runtime/pprof" },
		[OBSTACLE_OWN_ALLOCATOR] = { "[heap not seen: built-in allocator]",
					     "it has a malloc built in, or preloaded ahead of the shim. Link the allocator as a shared library" },
		[OBSTACLE_SANDBOX] = { "[heap not seen: sandboxed]",
				       "it entered a sandbox, such as seccomp, where the shim has to stop. "
				       "No block from before that counts as leaked. Run it without the sandbox" },
	};
	return &table[obstacle];
}

static bool is_go(Elf *elf)
{
	size_t names = 0;
	elf_getshdrstrndx(elf, &names);
	GElf_Shdr header;
	for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);)
		if (text_equal(elf_strptr(elf, names, header.sh_name) ?: "", ".go.buildinfo"))
			return true;
	return false;
}

static bool has_interpreter(Elf *elf)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_INTERP)
			return true;
	return false;
}

static enum heap_obstacle obstacle_in(Elf *elf, const char *path)
{
	GElf_Ehdr header;
	/* A loader that is run by name has no interpreter, and yet it preloads. */
	if (!gelf_getehdr(elf, &header) || strstr(path, "/ld-") || text_ends_with(path, "/libc.so"))
		return OBSTACLE_NONE;
	if (is_go(elf))
		return OBSTACLE_GO;
	if (!has_interpreter(elf))
		return OBSTACLE_STATIC;
	return arch_from_elf_machine(header.e_machine) != ARCH_HOST ? OBSTACLE_FOREIGN :
								      OBSTACLE_NONE;
}

/* Opens nothing but a regular file, and one of that inode unless it is 0. */
static int open_regular(const char *path, uint64_t inode)
{
	AUTO(fd_close) int found = open(path, O_PATH | O_CLOEXEC);
	struct stat status;
	if (found < 0 || fstat(found, &status) || !S_ISREG(status.st_mode) ||
	    (inode && status.st_ino != inode))
		return -1;
	AUTO(mem_free) char *same = string_format("/proc/self/fd/%d", found);
	return open(same, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool is_build(Elf *elf, const struct build_id *wanted)
{
	const void *bytes;
	return !wanted->size || (dwelf_elf_gnu_build_id(elf, &bytes) >= (ssize_t)wanted->size &&
				 !memcmp(bytes, wanted->bytes, wanted->size));
}

/* Says whether the file at `path` is the one that `map` describes. */
static bool examine(const char *path, const struct raw_map *map, enum heap_obstacle *out)
{
	AUTO(fd_close) int fd = open_regular(path, map->build_id.size ? 0 : map->inode);
	elf_version(EV_CURRENT);
	Elf *elf = fd >= 0 ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	bool is_same = elf && is_build(elf, &map->build_id);
	if (is_same)
		*out = obstacle_in(elf, map->path);
	elf_end(elf);
	return is_same;
}

enum heap_obstacle heap_obstacle_of_process(uint32_t pid, const struct raw_map *program)
{
	enum heap_obstacle obstacle = OBSTACLE_NONE;
	AUTO(mem_free) char *path = string_format("/proc/%" PRIu32 "/exe", pid);
	/* The process may be gone, and its path still name the same file here. */
	if (!examine(path, program, &obstacle) && (program->inode || program->build_id.size))
		examine(program->path, program, &obstacle);
	return obstacle;
}

enum heap_obstacle heap_obstacle_of_command(const char *name)
{
	enum heap_obstacle obstacle = OBSTACLE_NONE;
	/* The first file that execvp() would run. An empty folder is the current one. */
	const char *folder = strchr(name, '/') ? "" : getenv("PATH") ?: "/bin:/usr/bin";
	for (;;) {
		int length = (int)strcspn(folder, ":");
		AUTO(mem_free) char *path =
			string_format("%.*s%s%s", length, folder, length ? "/" : "", name);
		struct stat status;
		if (!stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK)) {
			AUTO(mem_free) char *real = realpath(path, NULL);
			examine(path, &(struct raw_map){ .path = real ?: path }, &obstacle);
			return obstacle;
		}
		if (!folder[length])
			return obstacle;
		folder += length + 1;
	}
}
