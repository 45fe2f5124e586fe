/*
 * Runs, for MILLISECONDS of CPU time each, code whose stacks are hard to unwind on some
 * architecture. Each scene is called by a function named after it.
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "common.h"

#define SCENE(name, work)                             \
	NOINLINE void name(void)                      \
	{                                             \
		clock_t end = clock() + budget;       \
		while (clock() < end)                 \
			for (int i = 0; i < 200; i++) \
				work;                 \
	}

static clock_t budget;
static volatile long sink;
static const char *volatile text = "a few words";
static ucontext_t outer, inner;

NOINLINE long leaf(long x)
{
	return x * 3 + 1;
}

/* Nearly all prologue and epilogue. */
NOINLINE long tiny(long x)
{
	volatile double kept[3] = { (double)x };
	return x & 1 ? leaf(x) + leaf(x + 1) + (long)kept[0] : x;
}

NOINLINE long variable_frame(long size)
{
	volatile char *room = alloca(size + 1);
	room[size] = (char)size;
	return tiny(room[size]) + 1;
}

NOINLINE int compare(const void *a, const void *b)
{
	return (int)(tiny(*(const int *)a) - tiny(*(const int *)b));
}

NOINLINE void sort(void)
{
	int numbers[] = { 5, 3, 8, 1, 9, 2, 7 };
	qsort(numbers, 7, sizeof(*numbers), compare);
	sink = numbers[0];
}

SCENE(short_calls, sink = variable_frame(i) + (long)strlen(text))
SCENE(callbacks, sort())
SCENE(in_handler, sink = tiny(i))
SCENE(in_info_handler, sink = tiny(i))
SCENE(in_thread, sink = tiny(i))
SCENE(in_context, sink = tiny(i))

static void handler(int number)
{
	in_handler();
	KEEP_FRAME();
}

static void info_handler(int number, siginfo_t *info, void *context)
{
	in_info_handler();
	KEEP_FRAME();
}

NOINLINE void signals(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	sigaction(SIGUSR2,
		  &(struct sigaction){ .sa_sigaction = info_handler, .sa_flags = SA_SIGINFO },
		  NULL);
	raise(SIGUSR1);
	raise(SIGUSR2);
	KEEP_FRAME();
}

static void *thread_main(void *unused)
{
	in_thread();
	return NULL;
}

NOINLINE void nap(long size)
{
	volatile char *room = alloca(size);
	room[0] = 0;
	usleep(300000);
	sink = room[0];
}

NOINLINE void blocked(void)
{
	nap(200);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	budget = arg(argc, argv, 1, 30) * (CLOCKS_PER_SEC / 1000);
	short_calls();
	callbacks();
	signals();

	pthread_t thread;
	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);

	static char stack[65536];
	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	inner.uc_link = &outer;
	makecontext(&inner, in_context, 0);
	swapcontext(&outer, &inner);

	blocked();
	return 0;
}
