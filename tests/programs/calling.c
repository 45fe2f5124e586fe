/* calling USER_MS KERNEL_MS: parse() computes, and then spends its time in system calls. */
#include "common.h"
#include <sys/random.h>
#include <time.h>

static double used_ms(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1e3 + used.tv_nsec / 1e6;
}

NOINLINE void parse(long user_ms, long kernel_ms)
{
	static char bytes[1 << 20];
	for (double end_ms = used_ms() + user_ms; used_ms() < end_ms;)
		spin(200000);
	for (double end_ms = used_ms() + kernel_ms; used_ms() < end_ms;)
		if (getrandom(bytes, sizeof(bytes), 0) < 0)
			return;
}

int main(int argc, char **argv)
{
	parse(arg(argc, argv, 1, 0), arg(argc, argv, 2, 0));
	return 0;
}
