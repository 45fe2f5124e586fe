/*
 * What `make run` profiles. Two workers parse rows and look them up in a shared cache, which the
 * main thread flushes now and then. The flaw to find: it holds the cache's lock while it waits
 * for its slow disk, so that both workers stand still.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

/* So that the profile of so small a program still has functions to show. */
#define NOINLINE __attribute__((noinline))

enum { WORKERS = 2, FLUSHES = 20, SLOTS = 1024, ROW_BYTES = 100000 };
enum { FLUSH_INTERVAL_US = 40000, DISK_DELAY_US = 30000 };

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t cache[SLOTS];
static uint64_t rows_flushed;
static atomic_bool finished;

static NOINLINE uint64_t parse_row(uint64_t row)
{
	for (int i = 0; i < 3 * ROW_BYTES; i++)
		row = row * 6364136223846793005u + (row >> 33) + 1;
	return row;
}

static NOINLINE uint64_t hash_key(uint64_t key)
{
	for (int i = 0; i < ROW_BYTES; i++)
		key = (key ^ (key >> 29)) * 1099511628211u;
	return key;
}

static NOINLINE uint64_t lookup(uint64_t hash)
{
	pthread_mutex_lock(&cache_lock);
	uint64_t hits = ++cache[hash % SLOTS];
	pthread_mutex_unlock(&cache_lock);
	return hits;
}

static void *work(void *unused)
{
	for (uint64_t row = 0; !finished; row++)
		row += lookup(hash_key(parse_row(row)));
	return unused;
}

static NOINLINE void flush_cache(void)
{
	pthread_mutex_lock(&cache_lock);
	usleep(DISK_DELAY_US);
	for (int slot = 0; slot < SLOTS; slot++) {
		rows_flushed += cache[slot];
		cache[slot] = 0;
	}
	pthread_mutex_unlock(&cache_lock);
}

int main(void)
{
	pthread_t workers[WORKERS];
	for (int i = 0; i < WORKERS; i++) {
		if (pthread_create(&workers[i], NULL, work, NULL)) {
			fputs("cache: cannot start a thread\n", stderr);
			return 1;
		}
	}
	for (int i = 0; i < FLUSHES; i++) {
		usleep(FLUSH_INTERVAL_US);
		flush_cache();
	}
	finished = true;
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	printf("flushed %" PRIu64 " rows\n", rows_flushed);
	return 0;
}
