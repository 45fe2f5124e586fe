/*
 * lockstep HZ SECONDS: spends the first 60% of each period in early(), and the rest in late().
 * Preemption falls on the two unevenly, so it prints the share of its work that early() did.
 */
#include "common.h"
#include <stdio.h>

static double rate;
static long early_rounds, late_rounds;

static inline __attribute__((always_inline)) int is_early(void)
{
	double periods = now() * rate;
	return periods - (double)(long long)periods < 0.6;
}

NOINLINE void early(void)
{
	for (; is_early(); early_rounds++)
		spin(500);
}

NOINLINE void late(void)
{
	for (; !is_early(); late_rounds++)
		spin(500);
}

int main(int argc, char **argv)
{
	rate = (double)arg(argc, argv, 1, 999);
	while (clock() < arg(argc, argv, 2, 1) * CLOCKS_PER_SEC) {
		early();
		late();
	}
	printf("%f\n", (double)early_rounds / (double)(early_rounds + late_rounds));
	return 0;
}
