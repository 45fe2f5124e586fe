/*
 * vforker ROUNDS: makes one child after another with vfork(). Each
 * child spins until a tracer has stopped it. Prints how many were, before one waited in vain.
 */
#define _GNU_SOURCE
#include <sys/wait.h>

#include "burn.h"

NOINLINE int await_stop(void)
{
	FOR_PHASE(0, 1)
	spin(1000);
	return !times_stopped();
}

NOINLINE int child_is_stopped(void)
{
	if (!vfork())
		_exit(await_stop());
	int status;
	wait(&status);
	return status == 0;
}

int main(int argc, char **argv)
{
	int stopped = 0;
	while (stopped < arg(argc, argv, 1, 100) && child_is_stopped()) {
		stopped++;
		spin(rand() % 200000);
	}
	printf("%d\n", stopped);
	return 0;
}
