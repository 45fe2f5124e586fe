/* crowd [THREADS]: threads in waves of 50, that each compute, queue for one lock, and nap. */
#include "common.h"
#include <pthread.h>
#include <unistd.h>

#define WAVE 50

static pthread_mutex_t counter = PTHREAD_MUTEX_INITIALIZER;

NOINLINE void be_served(void)
{
	pthread_mutex_lock(&counter);
	spin(20000);
	usleep(20);
	pthread_mutex_unlock(&counter);
	KEEP_FRAME();
}

NOINLINE void *visitor(void *unused)
{
	spin(50000);
	be_served();
	usleep(100);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[WAVE];
	for (long left = arg(argc, argv, 1, 1000); left > 0; left -= WAVE) {
		for (int i = 0; i < WAVE; i++)
			if (pthread_create(&threads[i], NULL, visitor, NULL))
				return 1;
		for (int i = 0; i < WAVE; i++)
			pthread_join(threads[i], NULL);
	}
	return 0;
}
