/*
 * halves threads|processes COUNT: tasks, one after another, that each spend 0.9 ms in first_half
 * and as long in second_half, with hardly a system call. Prints the CPU time of each half.
 */
#define _GNU_SOURCE
#include "thread_time.h"
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static long rounds = 1000000;
static double *spent;

#define HALF(name, index)                                     \
	NOINLINE void name(void)                              \
	{                                                     \
		double start = thread_cpu_seconds();          \
		spin(rounds);                                 \
		spent[index] += thread_cpu_seconds() - start; \
	}
HALF(first_half, 0)
HALF(second_half, 1)

static void *job(void *unused)
{
	first_half();
	second_half();
	return unused;
}

int main(int argc, char **argv)
{
	spent = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	double start = thread_cpu_seconds();
	spin(rounds);
	rounds = rounds * 0.9e-3 / (thread_cpu_seconds() - start);
	for (long n = arg(argc, argv, 2, 100); n > 0; n--) {
		pthread_t thread;
		double before = spent[0] + spent[1];
		if (argv[1][0] == 't' &&
		    (pthread_create(&thread, NULL, job, NULL) || pthread_join(thread, NULL)))
			return 1;
		if (argv[1][0] == 'p' && fork() == 0)
			_exit(job(NULL) != NULL);
		wait(NULL);
		rounds = rounds * 1.8e-3 / (spent[0] + spent[1] - before);
	}
	printf("%.6f %.6f\n", spent[0], spent[1]);
	return 0;
}
