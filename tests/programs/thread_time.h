/* The kernel's own account of where the calling thread's time has gone. */
#ifndef THREAD_TIME_H
#define THREAD_TIME_H
#include "common.h"
#include <sched.h>

struct thread_time {
	double running, runnable, blocked;
};

static inline double thread_cpu_seconds(void)
{
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec + t.tv_nsec * 1e-9;
}

/* Only the difference between two readings means anything. */
static inline struct thread_time thread_time_read(void)
{
	unsigned long long runnable_ns;
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	if (!file || fscanf(file, "%*u %llu", &runnable_ns) != 1)
		exit(1);
	struct thread_time time = { thread_cpu_seconds(), runnable_ns * 1e-9 };
	time.blocked = now() - time.running - time.runnable;
	fclose(file);
	return time;
}

static inline struct thread_time thread_time_since(struct thread_time start)
{
	struct thread_time end = thread_time_read();
	return (struct thread_time){ end.running - start.running, end.runnable - start.runnable,
				     end.blocked - start.blocked };
}

static inline void stay_on_this_cpu(void)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof one, &one))
		exit(1);
}
#endif
