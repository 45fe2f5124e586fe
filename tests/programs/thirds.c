/* thirds [ROUNDS [EXTRA_PERCENT [SLEEP_MS]]]: three equal functions, with more work in `second`. */
#include "common.h"
#include <unistd.h>

#define STEPS 100003

NOINLINE void first(void)
{
	spin(STEPS);
}

NOINLINE void second(long extra_percent)
{
	spin(STEPS * (100 + extra_percent) / 100);
}

NOINLINE void third(void)
{
	spin(STEPS);
}

NOINLINE void nap(long ms)
{
	usleep(1000 * ms);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	long extra_percent = arg(argc, argv, 2, 0), sleep_ms = arg(argc, argv, 3, 0);
	for (long n = arg(argc, argv, 1, 300); n > 0; n--) {
		first();
		second(extra_percent);
		third();
	}
	if (sleep_ms)
		nap(sleep_ms);
	return 0;
}
