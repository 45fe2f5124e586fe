/*
 * A benchmark for tracepoint-study.sh: many threads, each of which does very little.
 *
 *     many_threads [THREADS]
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT_ONCE 100

static void *take_turns(void *argument)
{
	for (int i = 0; i < 4; i++)
		sched_yield();
	return NULL;
}

int main(int argc, char **argv)
{
	long left = argc > 1 ? strtol(argv[1], NULL, 10) : 5000;
	while (left > 0) {
		pthread_t threads[AT_ONCE];
		int count = 0;
		for (; count < AT_ONCE && left > 0; count++, left--) {
			int error = pthread_create(&threads[count], NULL, take_turns, NULL);
			if (error) {
				fprintf(stderr, "pthread_create: %s\n", strerror(error));
				return 1;
			}
		}
		while (count--)
			pthread_join(threads[count], NULL);
	}
	return 0;
}
