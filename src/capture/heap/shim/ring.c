/* The writing side of the ring, for any number of threads and processes at once. */
#include <fcntl.h>

#include "capture/heap/shim/shim.h"
#include "capture/heap/shim/system.h"

#define MAPS_SIZE_MAX 65536
#define AWAIT_STEP_NS 1000000
#define AWAIT_STEPS 1000

static volatile char area_path[] = HEAP_PATH_MARK;

/* In a page that the kernel zeroes in a child, however that was made. */
static uint32_t *own_pid;
static bool was_announced;

struct heap_area *ring_open(void)
{
	own_pid = system_map(PAGE_BYTES, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (!own_pid || SYSTEM_CALL(SYS_madvise, own_pid, PAGE_BYTES, MADV_WIPEONFORK))
		return NULL;
	long fd = SYSTEM_CALL(SYS_openat, AT_FDCWD, area_path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	struct heap_area *area = system_map(sizeof(*area), MAP_SHARED, fd);
	SYSTEM_CALL(SYS_close, fd);
	/* It holds the stacks of other processes too. */
	if (area)
		SYSTEM_CALL(SYS_madvise, area, sizeof(*area), MADV_DONTDUMP);
	return area;
}

/* In a pid namespace of its own, a process still has the recorder's /proc, or could not be here. */
static uint32_t read_pid(void)
{
	char digits[16] = "";
	long length = SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, "/proc/self", digits, sizeof(digits));
	uint32_t pid = 0;
	for (long i = 0; i < length; i++)
		pid = pid * 10 + (uint32_t)(digits[i] - '0');
	return pid ?: (uint32_t)SYSTEM_CALL(SYS_getpid);
}

static uint32_t read_maps(char *text)
{
	long fd = SYSTEM_CALL(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return 0;
	uint32_t size = 0;
	for (long got; (got = SYSTEM_CALL(SYS_read, fd, text + size, MAPS_SIZE_MAX - size)) > 0;)
		size += (uint32_t)got;
	SYSTEM_CALL(SYS_close, fd);
	return size;
}

static void announce(void)
{
	size_t maps_size = shim.area->wants_maps ? MAPS_SIZE_MAX : 0;
	struct heap_start_record *record =
		ring_reserve(sizeof(*record) + maps_size, ROOM_FOR_FREES);
	if (!record)
		return;
	record->is_fork = was_announced;
	record->is_bypassed = shim.is_bypassed;
	record->maps_size = maps_size ? read_maps((char *)(record + 1)) : 0;
	ring_commit(&record->head, HEAP_START);
	was_announced = true;
}

uint32_t ring_pid(void)
{
	uint32_t pid = LOAD(*own_pid);
	if (LIKELY(pid))
		return pid;
	pid = read_pid();
	if (!__atomic_exchange_n(own_pid, pid, __ATOMIC_RELAXED))
		announce();
	return pid;
}

uint32_t ring_tid(void)
{
	uint32_t pid = ring_pid();
	if (shim_thread.tid_owner != pid) {
		shim_thread.tid = (uint32_t)SYSTEM_CALL(SYS_gettid);
		shim_thread.tid_owner = pid;
	}
	return shim_thread.tid;
}

static struct heap_record *begin_record(uint32_t offset, uint32_t length, uint32_t pid)
{
	struct heap_record *record = (struct heap_record *)&shim.area->ring[offset];
	record->pid = pid;
	__atomic_store_n(&record->length, length, __ATOMIC_RELEASE);
	return record;
}

void *ring_reserve(size_t size, uint32_t room)
{
	uint32_t pid = ring_pid();
	uint32_t length = ((uint32_t)size + HEAP_RECORD_ALIGN - 1) & -HEAP_RECORD_ALIGN;
	uint64_t seen = LOAD(shim.area->positions), wanted;
	uint32_t head, padding;
	do {
		head = heap_ring_head(seen) & -HEAP_RECORD_ALIGN;
		padding = length > HEAP_RING_SIZE - head ? HEAP_RING_SIZE - head : 0;
		if (heap_ring_used(seen) + padding + length > room)
			return NULL;
		wanted = (seen >> 32 << 32) | (head + padding + length) % HEAP_RING_SIZE;
	} while (!__atomic_compare_exchange_n(&shim.area->positions, &seen, wanted, true,
					      __ATOMIC_ACQ_REL, __ATOMIC_RELAXED));
	struct heap_record *record = begin_record(padding ? 0 : head, length, pid);
	if (padding)
		ring_commit(begin_record(head, padding, pid), HEAP_PADDING);
	return record;
}

void ring_commit(struct heap_record *record, enum heap_record_kind kind)
{
	record->tid = ring_tid();
	record->time_ns = shim_now_ns();
	__atomic_store_n(&record->kind, kind, __ATOMIC_RELEASE);
}

void ring_write_mark(enum heap_record_kind kind)
{
	struct heap_record *record = ring_reserve(sizeof(*record), ROOM_FOR_FREES);
	if (record)
		ring_commit(record, kind);
	else
		__atomic_fetch_add(&shim.area->lost_frees, 1, __ATOMIC_RELEASE);
}

void ring_write_free(enum heap_record_kind kind, uint64_t id, uint64_t size)
{
	if (!ring_is_open() || python_has_finished())
		return;
	struct heap_free_record *record = ring_reserve(sizeof(*record), ROOM_FOR_FREES);
	if (!record) {
		__atomic_fetch_add(&shim.area->lost_frees, 1, __ATOMIC_RELEASE);
		return;
	}
	record->id = id;
	record->size = size;
	ring_commit(&record->head, kind);
}

void ring_await_reader(uint64_t time_ns)
{
	for (int i = 0; i < AWAIT_STEPS && ring_is_open() && LOAD(shim.area->read_ns) < time_ns;
	     i++)
		SYSTEM_CALL(SYS_nanosleep, &(struct system_time){ .nanoseconds = AWAIT_STEP_NS });
}
