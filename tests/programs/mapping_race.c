/* mapping_race: one thread maps and fills memory, while others need the kernel's lock on mappings.
 */
#define _GNU_SOURCE
#include "common.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define WANTED_WAITS 20

static atomic_long waits;

static void map_and_unmap(size_t size)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
	munmap(mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0), size);
}

/* Nothing else here blocks, so each voluntary switch is a wait for the lock. */
NOINLINE void *remap(void *size)
{
	for (long counted = 0; waits < WANTED_WAITS;) {
		struct rusage usage;
		map_and_unmap((size_t)size);
		getrusage(RUSAGE_THREAD, &usage);
		waits += usage.ru_nvcsw - counted;
		counted = usage.ru_nvcsw;
	}
	return NULL;
}

int main(void)
{
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, remap, (void *)(i ? 4096UL : 16UL << 20));
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
