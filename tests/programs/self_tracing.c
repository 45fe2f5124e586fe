/*
 * self_tracing: has a child of the kind from which LeakSanitizer traces its own process. Prints
 * whether it was stopped before that child's life, left alone in it, and stopped after it.
 */
#define _GNU_SOURCE
#include "burn.h"
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define SPELL_TICKS (CLOCKS_PER_SEC / 10)
#define SPELLS 50

/* Whether a spell of CPU time comes that has stops, or that has none. */
static int has_spell(int with_stops)
{
	for (int spell = 0; spell < SPELLS; spell++) {
		long before = times_stopped();
		for (clock_t end = clock() + SPELL_TICKS; clock() < end;)
			spin(10000);
		if ((times_stopped() > before) == with_stops)
			return 1;
	}
	return 0;
}

static int idle(void *unused)
{
	return pause();
}

int main(void)
{
	static char stack[65536] __attribute__((aligned(16)));
	int stopped_before = has_spell(1);
	pid_t child = clone(idle, stack + sizeof(stack), CLONE_VM | CLONE_UNTRACED, NULL);
	if (child < 0)
		return 1;
	int left_alone = has_spell(0);
	kill(child, SIGKILL);
	waitpid(child, NULL, __WALL);
	printf("%d %d %d\n", stopped_before, left_alone, has_spell(1));
	return 0;
}
