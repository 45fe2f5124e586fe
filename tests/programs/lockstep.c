/* lockstep HZ SECONDS: spends the first 60% of each period in early(), and the rest in late(). */
#include "common.h"

static double rate;

static inline __attribute__((always_inline)) int is_early(void)
{
	double periods = now() * rate;
	return periods - (double)(long long)periods < 0.6;
}

NOINLINE void early(void)
{
	while (is_early())
		spin(500);
}

NOINLINE void late(void)
{
	while (!is_early())
		spin(500);
}

int main(int argc, char **argv)
{
	rate = (double)arg(argc, argv, 1, 999);
	while (clock() < arg(argc, argv, 2, 1) * CLOCKS_PER_SEC) {
		early();
		late();
	}
	return 0;
}
