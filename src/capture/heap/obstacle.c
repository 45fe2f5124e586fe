#include "capture/heap/obstacle.h"

#include <fcntl.h>
#include <gelf.h>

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

enum heap_obstacle heap_obstacle_of_program(const char *path)
{
	AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	elf_version(EV_CURRENT);
	Elf *elf = fd >= 0 ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	enum heap_obstacle obstacle = elf ? obstacle_in(elf, path) : OBSTACLE_NONE;
	elf_end(elf);
	return obstacle;
}
