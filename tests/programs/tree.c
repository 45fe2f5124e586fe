/* tree [ROUNDS]: CPU time split 60/30/10 under a call chain 20 deep. */
#include "common.h"

static long unit;

NOINLINE void hot60(void)
{
	spin(6 * unit);
}
NOINLINE void hot30(void)
{
	spin(3 * unit);
}
NOINLINE void hot10(void)
{
	spin(1 * unit);
}
NOINLINE void level20(void)
{
	hot60();
	hot30();
	hot10();
	KEEP_FRAME();
}

#define LEVEL(a, b)                  \
	NOINLINE void level##a(void) \
	{                            \
		level##b();          \
		KEEP_FRAME();        \
	}
LEVEL(19, 20);
LEVEL(18, 19);
LEVEL(17, 18);
LEVEL(16, 17);
LEVEL(15, 16);
LEVEL(14, 15);
LEVEL(13, 14);
LEVEL(12, 13);
LEVEL(11, 12);
LEVEL(10, 11);
LEVEL(9, 10);
LEVEL(8, 9);
LEVEL(7, 8);
LEVEL(6, 7);
LEVEL(5, 6);
LEVEL(4, 5);
LEVEL(3, 4);
LEVEL(2, 3);
LEVEL(1, 2);

int main(int argc, char **argv)
{
	for (long n = arg(argc, argv, 1, 300); n > 0; n--) {
		/* Rounds of unequal length make the samples independent, as the tolerances assume.
		 */
		unit = 50000 + random() % 100000;
		level1();
	}
	return 0;
}
