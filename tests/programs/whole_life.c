/* Passes once through many kinds of frame. Most of its instructions load it and bind its symbols.
 */
#include <alloca.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common.h"

/* The step that delivers a signal also runs the handler's first instruction: this makes it a nop.
 */
#define HANDLER static __attribute__((patchable_function_entry(1)))

static volatile long sink;

NOINLINE long leaf(long x)
{
	return x * 3 + 1;
}

NOINLINE long variable_frame(long size)
{
	volatile char *room = alloca(size);
	room[0] = 1;
	usleep(1);
	return leaf(room[0]) + 1;
}

NOINLINE long aligned_frame(long x)
{
	_Alignas(64) volatile long kept[2] = { x, x };
	return variable_frame(kept[0]) + kept[1];
}

NOINLINE long large_frame(long x)
{
	volatile char room[5000];
	room[x] = (char)x;
	return aligned_frame(room[x]) + 1;
}

static int compare(const void *a, const void *b)
{
	return (int)(leaf(*(const int *)a) - leaf(*(const int *)b));
}

HANDLER void handler(int number)
{
	sink = leaf(number);
}

HANDLER void info_handler(int number, siginfo_t *info, void *context)
{
	sink = leaf(info->si_signo);
}

static void at_end(void)
{
	sink = leaf(0);
}

int main(void)
{
	sink = large_frame(100);

	int numbers[] = { 5, 3, 8, 1 };
	qsort(numbers, 4, sizeof(*numbers), compare);
	char *text = malloc(64);
	snprintf(text, 64, "%d %s %g", numbers[0], "word", (double)clock() * 0 + 0.1);
	sink = (long)strlen(text);
	free(text);

	signal(SIGUSR1, handler);
	sigaction(SIGUSR2,
		  &(struct sigaction){ .sa_sigaction = info_handler, .sa_flags = SA_SIGINFO },
		  NULL);
	raise(SIGUSR1);
	raise(SIGUSR2);
	return atexit(at_end);
}
