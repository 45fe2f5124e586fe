/* starved: a thread that sleeps a little competes with four spinners for one CPU. */
#define _GNU_SOURCE
#include "thread_time.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

static atomic_int done;

NOINLINE void *spinner(void *unused)
{
	while (!done)
		spin(5000);
	return unused;
}

NOINLINE void *sleeper(void *unused)
{
	pthread_setname_np(pthread_self(), "sleeper");
	struct thread_time start = thread_time_read();
	setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, 0) + 5);
	for (int i = 0; i < 10; i++) {
		usleep(5000);
		for (double end = thread_cpu_seconds() + 3e-3; thread_cpu_seconds() < end;)
			spin(5000);
	}
	struct thread_time spent = thread_time_since(start);
	done = 1;
	printf("runnable %.6f blocked %.6f\n", spent.runnable, spent.blocked);
	return unused;
}

int main(void)
{
	pthread_t threads[5];
	stay_on_this_cpu();
	for (int i = 0; i < 5; i++)
		pthread_create(&threads[i], NULL, i ? spinner : sleeper, NULL);
	for (int i = 0; i < 5; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
