/* A mutex is let go, and its waiter is not woken: as when the wake-up goes to another waiter, whom
 * a signal has woken already. The waiter's time runs out while the former holder is in after(). */
#include "common.h"
#include <pthread.h>
#include <unistd.h>

#define ROUNDS 3
#define PATIENCE_NS 60000000
#define NS_PER_S 1000000000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *waiter(void *unused)
{
	struct timespec until;
	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_nsec += PATIENCE_NS;
	until.tv_sec += until.tv_nsec / NS_PER_S;
	until.tv_nsec %= NS_PER_S;
	if (pthread_mutex_timedlock(&lock, &until) == 0)
		pthread_mutex_unlock(&lock);
	return unused;
}

static NOINLINE void after(pthread_t thread)
{
	pthread_join(thread, NULL);
	KEEP_FRAME();
}

int main(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		pthread_t thread;
		if (pthread_mutex_lock(&lock) || pthread_create(&thread, NULL, waiter, NULL))
			return 1;
		usleep(20000);
		lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
		after(thread);
	}
	return 0;
}
