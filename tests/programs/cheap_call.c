/*
 * cheap_call MILLISECONDS [threads]: much arithmetic between short system calls. Prints the share
 * of its time that the calls take, as measured in batches.
 */
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define BATCH 500

NOINLINE void compute(void)
{
	spin(3000);
}

NOINLINE void call(void)
{
	syscall(SYS_getppid);
	KEEP_FRAME();
}

static void *keep_computing(void *unused)
{
	prctl(PR_SET_NAME, "other");
	for (;;)
		spin(1000);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t other;
	if (argc > 2)
		pthread_create(&other, NULL, keep_computing, NULL);
	double began_ms = cpu_ms(), calls_ms = 0;
	while (cpu_ms() < began_ms + (double)arg(argc, argv, 1, 500)) {
		for (int i = 0; i < 9 * BATCH; i++) {
			compute();
			call();
		}
		/* A tenth of the calls are made in a row, to time them. */
		double batch_ms = cpu_ms();
		for (int i = 0; i < BATCH; i++)
			call();
		calls_ms += 10 * (cpu_ms() - batch_ms);
	}
	printf("%f\n", calls_ms / (cpu_ms() - began_ms));
	return 0;
}
