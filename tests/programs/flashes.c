/* flashes [COUNT]: threads, one after another, that each live for 0.3 ms on the CPU. */
#define _GNU_SOURCE
#include "thread_time.h"
#include <pthread.h>

static double flashing;

NOINLINE void *flash(void *unused)
{
	double start = thread_cpu_seconds();
	while (thread_cpu_seconds() < start + 3e-4)
		spin(5000);
	flashing += thread_cpu_seconds() - start;
	return unused;
}

int main(int argc, char **argv)
{
	for (long n = arg(argc, argv, 1, 1000); n > 0; n--) {
		pthread_t thread;
		if (pthread_create(&thread, NULL, flash, NULL) || pthread_join(thread, NULL))
			return 1;
	}
	printf("flashing %.6f\n", flashing);
	return 0;
}
