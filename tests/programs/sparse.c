/* sparse: spins, and then sleeps, under a local buffer of 200 kB that it never touches. */
#include "common.h"
#include <unistd.h>

NOINLINE void busy(void)
{
	spin(20000000);
}

NOINLINE void under_buffer(void)
{
	char buffer[200000];
	__asm__ volatile("" : : "r"(buffer) : "memory");
	busy();
	usleep(20000);
	KEEP_FRAME();
}

int main(void)
{
	under_buffer();
	KEEP_FRAME();
	return 0;
}
