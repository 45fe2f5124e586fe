/* Spinning by the thread's own CPU time, so that a loaded machine gives as many samples. */
#ifndef BURN_H
#define BURN_H
#include <dirent.h>
#include <string.h>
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

/* How often the recorder's main thread has gone to sleep, having done its work; or -1. */
static inline long recorder_sleeps(void)
{
	char line[256];
	snprintf(line, sizeof(line), "/proc/%ld/status", setting("RECORDER_PID"));
	FILE *status = fopen(line, "r");
	long count = -1;
	while (status && fgets(line, sizeof(line), status))
		sscanf(line, "voluntary_ctxt_switches: %ld", &count);
	if (status)
		fclose(status);
	return count;
}

/* Whether another of its threads is at work, as the one that finds names may be for long. */
static inline int recorder_has_backlog(void)
{
	char line[512];
	long pid = setting("RECORDER_PID");
	snprintf(line, sizeof(line), "/proc/%ld/task", pid);
	DIR *tasks = opendir(line);
	int is_busy = 0;
	for (struct dirent *task; tasks && (task = readdir(tasks));) {
		long tid = atol(task->d_name);
		snprintf(line, sizeof(line), "/proc/%ld/task/%ld/stat", pid, tid);
		FILE *stat = tid && tid != pid ? fopen(line, "r") : NULL;
		if (stat && fgets(line, sizeof(line), stat))
			is_busy |= !!strchr("RD", strrchr(line, ')')[2]);
		if (stat)
			fclose(stat);
	}
	if (tasks)
		closedir(tasks);
	return is_busy;
}

/*
 * Leaves things as they are until the recorder has looked at them. It holds events back for some
 * tens of milliseconds to sort them, so this counts the naps during which it got round its loop.
 */
static inline void linger(void)
{
	long before = recorder_sleeps();
	for (int naps = 0, rounds = 0; before >= 0 && rounds < 10 && naps < PATIENCE_MS / 10;
	     naps++) {
		usleep(10000);
		long after = recorder_sleeps();
		rounds += after != before && !recorder_has_backlog();
		before = after;
	}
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
