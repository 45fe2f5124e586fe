/* deep [DEPTH [MILLIONS]]: spins under DEPTH frames of about 1 KiB each. */
#include "common.h"

#ifndef FRAME_SIZE
#define FRAME_SIZE 1000
#endif

NOINLINE void bottom(long n)
{
	spin(n);
}

NOINLINE void recurse(long depth, long n)
{
	char frame[FRAME_SIZE];
	__asm__ volatile("" : : "r"(frame) : "memory");
	if (depth > 1)
		recurse(depth - 1, n);
	else
		bottom(n);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	recurse(arg(argc, argv, 1, 20), arg(argc, argv, 2, 200) * 1000000);
	return 0;
}
