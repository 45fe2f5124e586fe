/*
 * call_cost COUNT GAP_US: after any input, calls framed() once in each gap, and prints the median
 * time of a call. framed() begins with a push, which x86's uprobes emulate; leaf(), which it calls,
 * does not.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef REGIONS
#include <hotwait.h>
#endif

static double now_us(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

__attribute__((noipa)) static int leaf(int number)
{
	return number + 1;
}

__attribute__((noipa)) static int framed(int number)
{
	return leaf(number) * number;
}

static int compare(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

int main(int argc, char **argv)
{
	static double us[1000];
	getchar();
	int count = atoi(argv[1]), kept = count < 1000 ? count : 1000;
	for (int i = 0; i < count; i++) {
		double start_us = now_us();
#ifdef REGIONS
		hotwait_region_begin("call");
		framed(i);
		hotwait_region_end("call");
#else
		framed(i);
#endif
		us[i % kept] = now_us() - start_us;
		while (now_us() < start_us + atof(argv[2]))
			continue;
	}
	qsort(us, (size_t)kept, sizeof(*us), compare);
	printf("median_us %f\n", us[kept / 2]);
	return 0;
}
