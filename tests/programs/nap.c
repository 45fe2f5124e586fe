/*
 * nap NAME MS: once its parent is asleep, takes that name and sleeps.
 * nap: a producer naps and then writes to a pipe; a consumer reads it and then naps.
 *
 * Whoever waits for a nap is so sure to be waiting already, however busy the machine is.
 */
#include "common.h"
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static void await_parent_asleep(void)
{
	char path[64], state = 0;
	snprintf(path, sizeof path, "/proc/%d/stat", getppid());
	for (; state != 'S'; usleep(1000)) {
		FILE *file = fopen(path, "r");
		if (!file || fscanf(file, "%*d (%*[^)]) %c", &state) != 1)
			exit(1);
		fclose(file);
	}
}

static void nap(const char *name, long ms)
{
	prctl(PR_SET_NAME, name);
	usleep(ms * 1000);
	prctl(PR_SET_NAME, "awake");
}

static int pipeline(void)
{
	int ends[2];
	char byte = 0;
	pid_t producer = pipe(ends) ? -1 : fork();
	if (producer == 0) {
		await_parent_asleep();
		nap("producer", 300);
		/* It lives on, so that only the pipe can lead here. */
		if (write(ends[1], &byte, 1) == 1)
			pause();
		return 1;
	}
	if (producer < 0 || close(ends[1]) || read(ends[0], &byte, 1) != 1)
		return 1;
	nap("consumer", 100);
	return kill(producer, SIGKILL);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return pipeline();
	await_parent_asleep();
	nap(argv[1], atol(argv[2]));
	return 0;
}
