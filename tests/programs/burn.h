/* Spinning by the thread's own CPU time, so that a loaded machine gives as many samples. */
#ifndef BURN_H
#define BURN_H
#include <unistd.h>

#include "common.h"

#define PHASE_MS 40

static inline double cpu_ms(void)
{
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec * 1e3 + t.tv_nsec * 1e-6;
}

/* Leaves things as they are, so that a recorder which is behind can still look at them. */
static inline void linger(void)
{
	const char *ms = getenv("LINGER_MS");
	usleep(1000 * (ms ? atoi(ms) : 0));
}

#define FOR_MS(ms) for (double end_ = cpu_ms() + (ms); cpu_ms() < end_;)
/* A function that spins for one phase. */
#define BURNER(name)             \
	NOINLINE void name(void) \
	{                        \
		FOR_MS(PHASE_MS) \
		spin(200000);    \
	}
#endif
