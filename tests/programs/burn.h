/* Spinning by the thread's own CPU time, so that a loaded machine gives as many samples. */
#ifndef BURN_H
#define BURN_H
#include <sys/resource.h>
#include <unistd.h>

#include "common.h"

#define PHASE_MS 40
#define PATIENCE_MS 10000

static inline double cpu_ms(void)
{
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec * 1e3 + t.tv_nsec * 1e-6;
}

static inline long setting(const char *name)
{
	const char *text = getenv(name);
	return text ? atol(text) : 0;
}

/* Each of the timer method's samples counts as a sleep. */
static inline long times_stopped(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

struct phase {
	double end_ms;
	long end_stops;
};

/* It lasts until it has had its time and its stops, so a timer that is held up cannot miss it. */
static inline struct phase phase_begin(double ms, long stops)
{
	struct phase phase = { cpu_ms() + ms, stops ? times_stopped() + stops : 0 };
	return phase;
}

static inline int phase_lasts(const struct phase *phase)
{
	double over_ms = cpu_ms() - phase->end_ms;
	return over_ms < 0 ||
	       (phase->end_stops && over_ms < PATIENCE_MS && times_stopped() < phase->end_stops);
}

/* Leaves things as they are, so that a recorder which is behind can still look at them. */
static inline void linger(void)
{
	usleep(1000 * setting("LINGER_MS"));
}

#define FOR_PHASE(ms, stops) \
	for (struct phase phase_ = phase_begin(ms, stops); phase_lasts(&phase_);)
#define FOR_MS(ms) FOR_PHASE(ms, setting("PHASE_STOPS"))
/* A function that spins for one phase. */
#define BURNER(name)             \
	NOINLINE void name(void) \
	{                        \
		FOR_MS(PHASE_MS) \
		spin(200000);    \
	}
#endif
