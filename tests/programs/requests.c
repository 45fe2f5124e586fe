/*
 * A server that times its own requests. Of every hundred, one compacts and one waits for a lock,
 * while `parse` is the hottest function overall.
 *
 *   requests COUNT [loop]   with `loop`, it polls between calls
 *
 * It prints a line for each call: its length in ns as measured from inside, and from outside.
 */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifdef REGIONS
#include <hotwait.h>
#else
#define hotwait_region_begin(name)
#define hotwait_region_end(name)
#endif

#ifndef PARSE_US
#define PARSE_US 1000
#define COMPACT_US 30000
#define FLUSH_US 30000
#endif

#define SEPARATE __attribute__((noinline))
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t flush_wanted, flush_begun;
static _Atomic int is_looking;

static inline __attribute__((always_inline)) int64_t now_ns(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static inline __attribute__((always_inline)) void work(int64_t us)
{
	int64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + 1000 * us;
	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		for (volatile int i = 0; i < 10000; i++)
			continue;
}

SEPARATE void parse(void)
{
	work(PARSE_US);
}

SEPARATE void compact(void)
{
	work(COMPACT_US);
}

SEPARATE void lookup(void)
{
	is_looking = 1;
	pthread_mutex_lock(&cache_lock);
	is_looking = 0;
	pthread_mutex_unlock(&cache_lock);
	NO_TAIL_CALL;
}

SEPARATE void flush_cache(void)
{
	pthread_mutex_lock(&cache_lock);
	sem_post(&flush_begun);
	while (!is_looking)
		usleep(100);
	usleep(FLUSH_US);
	pthread_mutex_unlock(&cache_lock);
	NO_TAIL_CALL;
}

static void *flusher(void *unused)
{
	while (sem_wait(&flush_wanted) == 0)
		flush_cache();
	return NULL;
}

SEPARATE int64_t handle_request(int number)
{
	int64_t start_ns = now_ns(CLOCK_MONOTONIC);
	parse();
	if (number % 100 == 30)
		compact();
	lookup();
	return now_ns(CLOCK_MONOTONIC) - start_ns;
}

int main(int argc, char **argv)
{
	sem_init(&flush_wanted, 0, 0);
	sem_init(&flush_begun, 0, 0);
	pthread_t thread;
	pthread_create(&thread, NULL, flusher, NULL);
	int idle[2];
	if (pipe(idle))
		return 1;
	for (int number = 0; number < atoi(argv[1]); number++) {
		if (argc > 2)
			poll(&(struct pollfd){ idle[0], POLLIN }, 1, 1);
		if (number % 100 == 70) {
			sem_post(&flush_wanted);
			sem_wait(&flush_begun);
		}
		int64_t start_ns = now_ns(CLOCK_MONOTONIC);
		hotwait_region_begin("request");
		long long inner_ns = handle_request(number);
		hotwait_region_end("request");
		printf("%lld %lld\n", inner_ns, (long long)(now_ns(CLOCK_MONOTONIC) - start_ns));
	}
	return 0;
}
