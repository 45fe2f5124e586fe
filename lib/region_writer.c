#include "lib/region_writer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/map.h"

/* Past this, the ring takes only the one record with which each thread says that it is dropping. */
#define RING_NEARLY_FULL (REGION_RING_SIZE - REGION_RING_SIZE / 8)

struct region_area *region_area_attach(void)
{
	/* The watcher may be long gone, and its path may lead to anything. */
	const char *path = secure_getenv(REGION_VARIABLE);
	struct stat status;
	if (!path || stat(path, &status) || !S_ISREG(status.st_mode) ||
	    status.st_size != sizeof(struct region_area))
		return NULL;
	AUTO(fd_close) int fd = open(path, O_RDWR | O_CLOEXEC);
	int seals = fd < 0 ? -1 : fcntl(fd, F_GET_SEALS);
	if (seals < 0 || !(seals & F_SEAL_SHRINK))
		return NULL;

	struct region_area *area =
		mmap(NULL, sizeof(*area), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (area == MAP_FAILED)
		return NULL;
	if (area->magic == REGION_MAGIC)
		return area;
	munmap(area, sizeof(*area));
	return NULL;
}

uint64_t region_hash(const char *name)
{
	return hash_bytes(name, strlen(name));
}

uint32_t region_area_intern(struct region_area *area, uint32_t parent, const char *name,
			    uint64_t hash)
{
	uint64_t pair[2] = { hash, parent };
	uint64_t key = hash_bytes(pair, sizeof(pair)) ?: 1;
	for (uint32_t probe = 0; probe < REGION_ROWS / 16; probe++) {
		uint32_t index = 1 + ((uint32_t)key + probe) % (REGION_ROWS - 1);
		struct region_row *row = &area->rows[index];
		uint64_t found = __atomic_load_n(&row->key, __ATOMIC_RELAXED);
		if (!found && __atomic_compare_exchange_n(&row->key, &found, key, false,
							  __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
			row->parent = parent;
			memcpy(row->name, name, strnlen(name, sizeof(row->name) - 1));
			uint32_t order = __atomic_add_fetch(&area->rows_used, 1, __ATOMIC_RELAXED);
			__atomic_store_n(&row->order, order, __ATOMIC_RELEASE);
			return index;
		}
		if (found == key)
			return index;
	}
	return 0;
}

void region_area_publish(struct region_area *area, uint32_t tid, uint32_t row, bool *dropping)
{
	uint64_t time_ns = clock_now_ns(), head;
	bool nearly_full;
	do {
		uint64_t tail = __atomic_load_n(&area->tail, __ATOMIC_ACQUIRE);
		head = __atomic_load_n(&area->head, __ATOMIC_RELAXED);
		nearly_full = head - tail >= RING_NEARLY_FULL;
		if (nearly_full && (*dropping || head - tail >= REGION_RING_SIZE))
			return;
	} while (!__atomic_compare_exchange_n(&area->head, &head, head + 1, true, __ATOMIC_RELAXED,
					      __ATOMIC_RELAXED));

	struct region_change *change = &area->ring[head % REGION_RING_SIZE];
	change->time_ns = time_ns;
	change->tid = tid;
	change->row = nearly_full ? REGION_LOST : row;
	__atomic_store_n(&change->sequence, head + 1, __ATOMIC_RELEASE);
	*dropping = nearly_full;
}
