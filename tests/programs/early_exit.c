/*
 * early_exit: a child that is not waited for, a thread and the main thread end early, and a last
 * thread goes on for 400 ms more. Each of the three prints its id and the seconds since the
 * start.
 */
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>

static double began;
static pthread_t main_thread;

static void *live_briefly(void *unused)
{
	FOR_PHASE(20, 0)
	spin(10000);
	usleep(20000);
	dprintf(1, "%d %f\n", gettid(), now() - began);
	return NULL;
}

static void *outlive(void *unused)
{
	pthread_join(main_thread, NULL);
	usleep(400000);
	exit(0);
}

int main(void)
{
	began = now();
	if (fork() == 0)
		_exit(live_briefly(NULL) != NULL);
	main_thread = pthread_self();
	pthread_t brief, last;
	pthread_create(&brief, NULL, live_briefly, NULL);
	pthread_create(&last, NULL, outlive, NULL);
	pthread_join(brief, NULL);
	pthread_exit(live_briefly(NULL));
}
