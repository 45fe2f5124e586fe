/* hello [ROUNDS]: spends time in itself, in the C library and in the kernel, and prints each share.
 */
#define _GNU_SOURCE
#include "thread_time.h"
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static char block[1 << 16];

NOINLINE void in_itself(void)
{
	spin(300007);
}

NOINLINE void in_library(void)
{
	size_t (*volatile length)(const char *) = strlen;
	memset(block, 'x', sizeof(block) - 1);
	for (int i = 0; i < 12; i++)
		length(block);
}

NOINLINE void in_kernel(int zero)
{
	for (int i = 0; i < 12; i++)
		if (read(zero, block, sizeof(block)) < 0)
			exit(1);
}

int main(int argc, char **argv)
{
	int zero = open("/dev/zero", O_RDONLY);
	double spent[3] = { 0 };
	for (long n = arg(argc, argv, 1, 60); n > 0; n--) {
		for (int part = 0; part < 3; part++) {
			/* The wall clock would count a recorder on the same CPU too. */
			double start = thread_cpu_seconds();
			if (part == 0)
				in_itself();
			else if (part == 1)
				in_library();
			else
				in_kernel(zero);
			spent[part] += thread_cpu_seconds() - start;
		}
	}
	double all = spent[0] + spent[1] + spent[2];
	printf("%.3f %.3f %.3f\n", spent[0] / all, spent[1] / all, spent[2] / all);
	return 0;
}
