/*
 * steered [CTL ACK [DELAY_MS]]: three phases, each of which takes PAGES page faults and then runs
 * a while. As a benchmark does, it has the middle one alone recorded, through perf's --control.
 * With a delay it waits that out instead, and only pings. Prints where the middle one's pages are.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

#define PAGES 100
#define STRIDE 65536 /* no page is larger */

static int control = -1, answers;

static void tell(const char *request)
{
	char answer[5];
	if (control >= 0 && (write(control, request, strlen(request) + 1) < 0 ||
			     read(answers, answer, 5) != 5 || strcmp(answer, "ack\n")))
		exit(1);
}

#define PHASE(name, ms)                                                   \
	NOINLINE void name(volatile char *pages)                          \
	{                                                                 \
		for (int i = 0; i < PAGES; i++)                           \
			pages[i * STRIDE] = 1;                            \
		for (clock_t end = clock() + 1000 * (ms); clock() < end;) \
			spin(100000);                                     \
	}

PHASE(before, 80)
PHASE(measured, 20)
PHASE(after, 80)

int main(int argc, char **argv)
{
	size_t size = PAGES * STRIDE;
	char *pages =
		mmap(NULL, 3 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, 3 * size, MADV_NOHUGEPAGE);
	if (argc > 2) {
		control = open(argv[1], O_WRONLY);
		answers = open(argv[2], O_RDONLY);
	}
	before(pages);
	usleep(1000 * arg(argc, argv, 3, 0));
	tell(argc > 3 ? "ping\n" : "enable\n");
	measured(pages + size);
	tell("disable\n");
	after(pages + 2 * size);
	printf("%p\n", pages + size);
	return 0;
}
