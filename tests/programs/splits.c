/*
 * splits callbacks|exec: known splits of CPU time, in ratios of 3 to 1.
 * callbacks: under qsort() and bsearch(), which call back from the C library.
 * exec: in a parent, in its child before exec, and in the program that the child becomes.
 */
#include "common.h"
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static double cpu_time(void)
{
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec + t.tv_nsec * 1e-9;
}

static inline __attribute__((always_inline)) void burn(double seconds)
{
	for (double end = cpu_time() + seconds; cpu_time() < end;)
		spin(100000);
}

NOINLINE int while_sorting(const void *a, const void *b)
{
	burn(0.009);
	return 0;
}

NOINLINE int while_searching(const void *a, const void *b)
{
	burn(0.003);
	return 0;
}

NOINLINE void in_parent(void)
{
	burn(0.030);
}

NOINLINE void before_exec(void)
{
	burn(0.010);
}

NOINLINE void after_exec(void)
{
	burn(0.030);
}

int main(int argc, char **argv)
{
	/* Through a pointer, so that glibc's inline bsearch() is not used. */
	typeof(bsearch) *volatile search = bsearch;
	int pair[2] = { 0 };
	if (strcmp(argv[1], "callbacks") == 0) {
		for (int i = 0; i < 40; i++) {
			qsort(pair, 2, sizeof(int), while_sorting);
			search(pair, pair, 1, sizeof(int), while_searching);
		}
	} else if (strcmp(argv[1], "exec") != 0) {
		after_exec();
	} else if (fork() == 0) {
		before_exec();
		execl(argv[2], argv[2], "after", NULL);
		return 1;
	} else {
		in_parent();
		wait(NULL);
	}
	return 0;
}
