/*
 * vforker ROUNDS: makes one child after another with vfork(), in which it cannot be stopped. Each
 * child spins until a tracer has stopped it. Prints how many were, before one waited in vain.
 */
#include <sys/resource.h>
#include <sys/wait.h>

#include "burn.h"

#define PATIENCE_MS 3000

static long sleeps(void)
{
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw;
}

NOINLINE int await_stop(void)
{
	FOR_MS(PATIENCE_MS)
	if (sleeps())
		return 0;
	return 1;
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
