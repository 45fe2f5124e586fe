/*
 * delegating CPU_MS SLEEP_MS [STATUS]: parse() has its callees run and sleep for that long, and
 * costs next to nothing itself. With no time to run, it is not called.
 */
#include "common.h"
#include <time.h>
#include <unistd.h>

static double used_ms(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1e3 + used.tv_nsec / 1e6;
}

NOINLINE void callee(long ms)
{
	for (double end_ms = used_ms() + ms; used_ms() < end_ms;)
		spin(200000);
}

NOINLINE void parse(long cpu_ms, long sleep_ms)
{
	callee(cpu_ms);
	if (sleep_ms)
		usleep(1000 * sleep_ms);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	if (arg(argc, argv, 1, 0))
		parse(arg(argc, argv, 1, 0), arg(argc, argv, 2, 0));
	callee(10);
	return arg(argc, argv, 3, 0);
}
