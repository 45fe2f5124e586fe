/* churn threads|execs COUNT: starts that many, in turn and on one CPU, and prints the CPU time that
 * each took. They do nothing. */
#define _GNU_SOURCE
#include "common.h"
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void *nothing(void *unused)
{
	return unused;
}

static int run_thread(void)
{
	pthread_t thread;
	return pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL);
}

static int run_process(void)
{
	if (vfork() == 0) {
		execl("/bin/true", "true", NULL);
		_exit(1);
	}
	int status;
	return wait(&status) < 0 || status;
}

static double cpu_us(int who)
{
	struct rusage usage;
	getrusage(who, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e6 + usage.ru_utime.tv_usec +
	       usage.ru_stime.tv_usec;
}

int main(int argc, char **argv)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (argc != 3 || sched_setaffinity(0, sizeof one, &one))
		return 1;
	long count = atol(argv[2]);
	double before = cpu_us(RUSAGE_SELF);
	for (long i = 0; i < count; i++)
		if (strcmp(argv[1], "threads") == 0 ? run_thread() : run_process())
			return 1;
	printf("us_each %.2f\n", (cpu_us(RUSAGE_SELF) + cpu_us(RUSAGE_CHILDREN) - before) / count);
	return 0;
}
