#include "record/live_memory.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

/* glibc gives each further malloc arena a heap that is aligned to its largest size. */
#define ARENA_ALIGNMENT (sizeof(long) == 8 ? UINT64_C(64) << 20 : UINT64_C(1) << 20)
#define GUARD_SIZE_MAX (UINT64_C(1) << 20)
/* After each reading of a map, this many times as long passes before the next. */
#define REST_FACTOR 20

struct area {
	uint64_t start, end;
	enum lock_memory memory;
	uint64_t file, file_offset; /* as in struct profile_lock */
};

struct live_memory {
	uint32_t pid;
	VECTOR(struct area) areas;
	uint64_t rested_ns;
};

struct live_memory *live_memory_create(void)
{
	return NEW(struct live_memory);
}

void live_memory_destroy(struct live_memory *memory)
{
	if (memory)
		vector_deinit(&memory->areas);
	free(memory);
}

static enum lock_memory memory_of(uint64_t start, const char *permissions, const char *name,
				  bool after_guard)
{
	if (permissions[3] == 's')
		return MEMORY_SHARED;
	if (text_starts_with(name, "[stack") || after_guard)
		return MEMORY_STACK;
	if (text_starts_with(name, "[heap") || start % ARENA_ALIGNMENT == 0)
		return MEMORY_HEAP;
	return *name == '/' ? MEMORY_GLOBAL : MEMORY_ANONYMOUS;
}

static void read_areas(struct live_memory *memory, uint32_t pid)
{
	memory->pid = pid;
	memory->areas.count = 0;
	AUTO(mem_free) char *path = string_format("/proc/%" PRIu32 "/maps", pid);
	AUTO(stream_close) FILE *maps = fopen(path, "re");
	AUTO(mem_free) char *line = NULL;
	size_t capacity = 0;
	uint64_t guard_end = 0;
	while (maps && getline(&line, &capacity, maps) > 0) {
		struct area area;
		char permissions[5] = "";
		int name_at = 0;
		unsigned int major, minor;
		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
			   &area.start, &area.end, permissions, &area.file_offset, &major, &minor,
			   &area.file, &name_at) < 7)
			continue;
		area.file ^= (uint64_t)(major << 20 | minor) << 32;
		area.memory =
			memory_of(area.start, permissions, line + name_at, area.start == guard_end);
		vector_push(&memory->areas, area);
		if (text_starts_with(permissions, "---") && area.end - area.start <= GUARD_SIZE_MAX)
			guard_end = area.end;
	}
}

static int compare_address(const void *key, const void *item)
{
	const uint64_t *address = key;
	const struct area *area = item;
	return *address < area->start ? -1 : *address >= area->end;
}

static const struct area *look_up(const struct live_memory *memory, uint32_t pid, uint64_t address)
{
	if (memory->pid != pid || !memory->areas.count)
		return NULL;
	return bsearch(&address, memory->areas.items, memory->areas.count, sizeof(struct area),
		       compare_address);
}

void live_memory_place_lock(struct live_memory *memory, uint32_t pid, struct profile_lock *lock)
{
	if (!look_up(memory, pid, lock->address) && clock_now_ns() >= memory->rested_ns) {
		uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
		read_areas(memory, pid);
		uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
		memory->rested_ns =
			cost_ns > NS_PER_MS ? clock_now_ns() + REST_FACTOR * cost_ns : 0;
	}
	const struct area *area = look_up(memory, pid, lock->address);
	lock->memory = area ? area->memory : MEMORY_UNKNOWN;
	if (lock->memory == MEMORY_SHARED) {
		lock->file = area->file;
		lock->offset = area->file_offset + (lock->address - area->start);
	}
}
