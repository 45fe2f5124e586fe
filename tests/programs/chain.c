/* main -> level_1 -> level_2 -> level_3, each doing some work, for MILLISECONDS of CPU time. */
#include "common.h"

#define LEVEL(name, rounds, call)                  \
	NOINLINE void name(void)                   \
	{                                          \
		call;                              \
		for (int i = 0; i < (rounds); i++) \
			sink += i;                 \
	}

static volatile unsigned long sink;

LEVEL(level_3, 60000, (void)0)
LEVEL(level_2, 30000, level_3())
LEVEL(level_1, 10000, level_2())

int main(int argc, char **argv)
{
	long milliseconds = arg(argc, argv, 1, 60);
	while (clock() / (CLOCKS_PER_SEC / 1000) < milliseconds)
		level_1();
	return 0;
}
