/*
 * jit none|map|map-at-exit|dump|dump-buffered: generates two functions in turn at one address, and
 * describes them in that way. Each calls back into native code. Prints its pid.
 */
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

/* Makes a frame, calls its argument, and returns. The last byte but three tells versions apart. */
#if defined(__x86_64__)
static uint8_t code[16] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#elif defined(__aarch64__)
static uint32_t code[6] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#endif

BURNER(first_work)
BURNER(second_work)

static FILE *map, *dump;
static int buffered;

#define PUT(type, ...) fwrite((type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }), 1, dump)

static void open_map(void)
{
	char path[64];
	sprintf(path, "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
}

static void open_dump(void)
{
	char path[64];
	sprintf(path, "jit-%d.dump", getpid());
	dump = fopen(path, "w+");
	mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
	PUT(uint32_t, 0x4a695444, 1, 40, 0, 0, getpid(), 0, 0, 0, 0);
}

static void describe(void *place, const char *name, int line)
{
	uint64_t address = (uintptr_t)place, time = now() * 1e9;
	if (map)
		fprintf(map, "%p %zx %s\n", place, sizeof(code), name);
	if (dump) {
		PUT(uint32_t, 2, 48 + sizeof("toy.src"));
		PUT(uint64_t, time, address, 1, address, line);
		fwrite("toy.src", sizeof("toy.src"), 1, dump);
		PUT(uint32_t, 0, 56 + strlen(name) + 1 + sizeof(code));
		PUT(uint64_t, time, 0, address, address, sizeof(code), line);
		fwrite(name, strlen(name) + 1, 1, dump);
		fwrite(code, sizeof(code), 1, dump);
	}
	if (!buffered)
		fflush(NULL);
}

NOINLINE void generate_and_run(char *place, const char *name, int line, void (*work)(void))
{
	((uint8_t *)code)[sizeof(code) - 4] = line;
	memcpy(place, code, sizeof(code));
	__builtin___clear_cache(place, place + sizeof(code));
	describe(place, name, line);
	((void (*)(void (*)(void)))place)(work);
	if (work == first_work)
		usleep(buffered ? 300000 : 30000);
	linger();
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	printf("%d\n", getpid());
	buffered = !strcmp(argv[1], "dump-buffered");
	if (!strcmp(argv[1], "map"))
		open_map();
	else if (!strncmp(argv[1], "dump", 4))
		open_dump();
	char *place = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int reuses = map || dump;
	if (reuses)
		generate_and_run(place, "toy_first", 11, first_work);
	generate_and_run(place, "toy_second", 22, second_work);
	if (!strcmp(argv[1], "map-at-exit")) {
		open_map();
		describe(place, "toy_second", 22);
	}
	return 0;
}
