/* known_work MODE N: work whose counts are known, in a program that knows nothing of hotwait. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "known_loop.h"

static long number;
volatile int watched;

static void touch(long count)
{
	size_t size = (size_t)(count + 1) * getpagesize();
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, size, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++)
		((volatile char *)pages)[i * getpagesize()] = 1;
}

static __attribute__((noinline)) void read_zeros(size_t size)
{
	static char buffer[1 << 16];
	int fd = open("/dev/zero", O_RDONLY);
	for (long i = 0; i < number; i++)
		syscall(SYS_read, fd, buffer, size);
	close(fd);
}

static void *work_as_thread(void *argument)
{
	pthread_setname_np(pthread_self(), argument);
	touch(strlen(argument) * number);
	read_zeros(1);
	return NULL;
}

/* Each touches N pages for every letter of its name, and reads N times. */
static void run_threads(void)
{
	char *names[] = { "a", "bb", "ccc" };
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, work_as_thread, names[i]);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	/* With leading zeros, reading the number takes the same instructions whatever it is. */
	for (const char *digit = argv[2]; *digit; digit++)
		number = 10 * number + (*digit - '0');

	if (!strcmp(argv[1], "loop"))
		known_loop(number);
	else if (!strcmp(argv[1], "touch"))
		touch(number);
	else if (!strcmp(argv[1], "read"))
		read_zeros(argc > 3 ? strtoul(argv[3], NULL, 10) : 1);
	else if (!strcmp(argv[1], "threads"))
		run_threads();
	for (long i = 0; !strcmp(argv[1], "write") && i < number; i++)
		watched = 1;
	for (long i = 0; !strcmp(argv[1], "nap") && i < number; i++)
		usleep(2000);
	return 0;
}
