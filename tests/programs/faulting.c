/*
 * faulting COUNT: after a line of input, takes that many page faults under 8 KiB of stack. It
 * prints a line before and after, and ends with its input.
 */
#include "common.h"
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

NOINLINE void take_faults(volatile char *page, long count)
{
	char ballast[8192];
	memset(ballast, 1, sizeof(ballast));
	__asm__ volatile("" : : "r"(ballast) : "memory");
	while (count-- > 0) {
		*page = 1;
		madvise((void *)page, 1, MADV_DONTNEED);
	}
}

static void say_and_wait(const char *line)
{
	puts(line);
	fflush(stdout);
	getchar();
}

int main(int argc, char **argv)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	say_and_wait("ready");
	take_faults(page, arg(argc, argv, 1, 1000));
	say_and_wait("done");
	return 0;
}
