/*
 * misplaced CASE...: runs code that is not where the kernel's records say. Prints its pid.
 *
 *   text_anon, text_mremap, text_memfd, text_file   from a copy of its text, mapped over that
 *   lib_deleted, lib_memfd, lib_memfd_closed        from ./plugin.so, loaded without a path
 *   lib_text                                        from a copy of that library's text
 *   jit_file, jit_deleted, jit_moved                generated code in a file, or after mremap()
 *   jit_unnamed                                     a function that the perf map alone names
 *   late                                            writes the perf map only at its exit
 *   forever                                         says "ready", and works until it is killed
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "burn.h"

#define PAGE ((size_t)getpagesize())
#define RX (PROT_READ | PROT_EXEC)
#define RW (PROT_READ | PROT_WRITE)
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

/* Makes a frame, calls its argument, and returns. */
#if defined(__x86_64__)
static const uint8_t stub[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#elif defined(__aarch64__)
static const uint32_t stub[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#endif

BURNER(work)

NOINLINE void run(void (*function)(void))
{
	function();
	linger();
	KEEP_FRAME();
}

struct text {
	char *start; /* at first, any address in it */
	size_t size;
};

static int find_text(struct dl_phdr_info *info, size_t size, void *context)
{
	struct text *text = context;
	for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++) {
		uintptr_t start = info->dlpi_addr + p->p_vaddr;
		if (p->p_type != PT_LOAD || (uintptr_t)text->start - start >= p->p_memsz)
			continue;
		text->start = (char *)(start & -PAGE);
		text->size = (start % PAGE + p->p_memsz + PAGE - 1) & -PAGE;
		return 1;
	}
	return 0;
}

static int create_file(const char *how, const char *name)
{
	int fd = strstr(how, "memfd") ? memfd_create(name, 0) :
					open(name, O_RDWR | O_CREAT | O_EXCL, 0755);
	CHECK(fd >= 0);
	return fd;
}

static void replace_text(void *inside, const char *how)
{
	struct text text = { inside };
	CHECK(dl_iterate_phdr(find_text, &text));
	if (strstr(how, "memfd") || strstr(how, "file")) {
		int fd = create_file(how, how);
		unlink(how);
		CHECK(write(fd, text.start, text.size) == (ssize_t)text.size);
		CHECK(mmap(text.start, text.size, RX, MAP_PRIVATE | MAP_FIXED, fd, 0) ==
		      text.start);
		close(fd);
		return;
	}
	char *copy = mmap(NULL, text.size, RW | RX, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(copy, text.start, text.size);
	__builtin___clear_cache(copy, copy + text.size);
	CHECK(mremap(copy, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) ==
	      text.start);
	/* Unlike mremap(), this leaves a record. */
	if (!strstr(how, "mremap"))
		mprotect(text.start, text.size, RX);
}

/* The copy has lost its path before it is loaded, so no recorder can be quick enough. */
static void *load_plugin(const char *how)
{
	char path[64] = "./plugin.so";
	int fd = -1;
	if (strcmp(how, "lib_text") != 0) {
		int from = open(path, O_RDONLY);
		fd = create_file(how, how);
		unlink(how);
		CHECK(sendfile(fd, from, NULL, 1 << 24) > 0);
		sprintf(path, "/proc/self/fd/%d", fd);
	}
	void *library = dlopen(path, RTLD_NOW);
	CHECK(library);
	/* The number stays taken, or the next library would have the same path. */
	if (fd >= 0 && strcmp(how, "lib_memfd") != 0)
		dup2(STDIN_FILENO, fd);
	return dlsym(library, "plugin_run");
}

static char map_text[4096];
static int is_late;

static void write_map(void)
{
	char path[64];
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "a");
	fputs(map_text, map);
	fclose(map);
	map_text[0] = '\0';
}

static void describe(void *place, size_t size, const char *name)
{
	sprintf(map_text + strlen(map_text), "%p %zx %s\n", place, size, name);
	if (!is_late)
		write_map();
}

static void *generate(const char *how)
{
	if (strcmp(how, "jit_moved") == 0) {
		char *first = mmap(NULL, PAGE, RW | RX, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		char *second = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		memcpy(first, stub, sizeof(stub));
		__builtin___clear_cache(first, first + sizeof(stub));
		return mremap(first, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, second);
	}
	int fd = create_file(how, how);
	if (strcmp(how, "jit_deleted") == 0)
		unlink(how);
	CHECK(write(fd, stub, sizeof(stub)) == sizeof(stub));
	void *code = mmap(NULL, PAGE, RX, MAP_SHARED, fd, 0);
	close(fd);
	return code;
}

NOINLINE void run_generated(void (*code)(void (*)(void)))
{
	code(work);
	linger();
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	printf("%d\n", getpid());
	void (*latest)(void) = work;
	while (*++argv) {
		const char *how = *argv;
		if (strcmp(how, "late") == 0) {
			is_late = 1;
		} else if (strcmp(how, "forever") == 0) {
			puts("ready");
			fflush(stdout);
			for (;;)
				run(latest);
		} else if (strcmp(how, "jit_unnamed") == 0) {
			describe((char *)run, 32, how);
			run(work);
		} else if (strncmp(how, "jit_", 4) == 0) {
			void *code = generate(how);
			CHECK(code != MAP_FAILED);
			describe(code, sizeof(stub), how);
			run_generated(code);
		} else {
			latest = strncmp(how, "lib_", 4) == 0 ? load_plugin(how) : work;
			if (strstr(how, "text"))
				replace_text(latest, how);
			run(latest);
		}
	}
	if (is_late)
		write_map();
	return 0;
}
