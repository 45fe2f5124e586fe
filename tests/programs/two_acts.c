/*
 * two_acts CHILD...: something for each section of the page. It spins in inlined code. Then two
 * threads ask for a mutex through one helper while save_user() holds it, an interval passes, and
 * they do so again while save_order() holds it. Last, it runs CHILD a few times at once.
 */
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

#define ROUNDS 4
#define CHILDREN 24

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held, done;
static volatile unsigned long sink;

static inline __attribute__((always_inline)) unsigned long mix(unsigned long x)
{
	for (int i = 0; i < 100000; i++)
		x = x * 6364136223846793005UL + (x >> 33);
	return x;
}

NOINLINE void crunch(void)
{
	FOR_MS(100) sink = mix(sink + 1);
}

static atomic_int asking;

NOINLINE void lock_table(void)
{
	pthread_mutex_lock(&table_lock);
	KEEP_FRAME();
}

NOINLINE void write_out(void)
{
	pthread_barrier_wait(&held);
	while (asking < 2)
		usleep(1000);
	usleep(30000);
	asking = 0;
	KEEP_FRAME();
}

#define SAVER(name)                                \
	NOINLINE void name(void)                   \
	{                                          \
		lock_table();                      \
		write_out();                       \
		pthread_mutex_unlock(&table_lock); \
		pthread_barrier_wait(&done);       \
		KEEP_FRAME();                      \
	}

#define READER(name)                                       \
	NOINLINE void *name(void *unused)                  \
	{                                                  \
		pthread_setname_np(pthread_self(), #name); \
		for (int i = 0; i < 2 * ROUNDS; i++) {     \
			pthread_barrier_wait(&held);       \
			asking++;                          \
			lock_table();                      \
			pthread_mutex_unlock(&table_lock); \
			pthread_barrier_wait(&done);       \
		}                                          \
		return NULL;                               \
	}

SAVER(save_user)
SAVER(save_order)
READER(get_user)
READER(get_order)

NOINLINE void interval(void)
{
	usleep(100000);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	crunch();
	pthread_barrier_init(&held, NULL, 3);
	pthread_barrier_init(&done, NULL, 3);
	pthread_t readers[2];
	pthread_create(&readers[0], NULL, get_user, NULL);
	pthread_create(&readers[1], NULL, get_order, NULL);
	for (int i = 0; i < ROUNDS; i++)
		save_user();
	interval();
	for (int i = 0; i < ROUNDS; i++)
		save_order();
	pthread_join(readers[0], NULL);
	pthread_join(readers[1], NULL);

	for (int i = 0; argc > 1 && i < CHILDREN; i++) {
		if (fork() == 0) {
			execv(argv[1], argv + 1);
			_exit(1);
		}
	}
	while (wait(NULL) > 0)
		;
	return 0;
}
