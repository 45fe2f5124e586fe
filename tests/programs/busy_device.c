/* busy_device FILE: for a second, works by turns in the C library and in the device's driver. */
#define _GNU_SOURCE
#include "common.h"
#include <fcntl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static char block[1 << 20] __attribute__((aligned(4096)));
	int fd = argc > 1 ? open(argv[1], O_WRONLY | O_DIRECT) : -1;
	for (double end = now() + 1; now() < end;) {
		for (int i = 0; i < 10000; i++)
			block[i] = (char)random();
		if (pwrite(fd, block, sizeof(block), 0) < 0)
			return 1;
	}
	return 0;
}
